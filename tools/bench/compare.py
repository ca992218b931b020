"""Times the reference workloads, or random ones, with our programs and with PyTorch.

Speeds are in frames a second. The status is 1 if a run fails or an update_error is too large.
"""

import argparse
import importlib.util
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from cli_bench import add_trial_arguments
from compare_cpu import compare_on_cpu
from compare_fastest import compare_with_fastest
from networks import NETWORKS, SWEEP_SIZE, find, sweep


def find_gpu() -> str | None:
    """The name of the first card, if there is one."""
    if not shutil.which("nvidia-smi"):
        return None
    cards = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True).stdout
    found = re.search(r"^GPU \d+: (.*?) \(UUID", cards, re.MULTILINE)
    return found[1] if found else None


def pytorch_mode(word: str) -> str:
    if not re.fullmatch(r"(eager|graph|compiled)-(fp32|tf32|bf16|fp16)", word):
        raise argparse.ArgumentTypeError(f"{word} is no mode; workloads go before --modes")
    return word


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/bench/run.sh", description=__doc__)
    add_trial_arguments(parser)
    parser.add_argument("workloads", nargs="*", default=[],
                        help=f"of {', '.join(NETWORKS)}, or sweep-SEED-NUMBER "
                             "(default: all those named; on a CPU, five)")
    parser.add_argument("--sweep", type=int, metavar="SEED",
                        help=f"time {SWEEP_SIZE} random networks instead")
    parser.add_argument("--tiny", action="store_true",
                        help="make those a sixteenth as wide, to try the sweep out")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)),
                        help="workloads to prepare at once; each holds memory until it is timed "
                             "(default: one for each core)")
    parser.add_argument("--modes", nargs="+", type=pytorch_mode,
                        help="GPU or sweep: PyTorch's modes, such as graph-bf16 compiled-bf16")
    parser.add_argument("--cpu", action="store_true", help="time the CPU even if there is a GPU")
    parser.add_argument("--rounds", type=int, default=5, help="CPU: turns to take the best of")
    parser.add_argument("--kaldi", type=Path, help="CPU: the folder of Kaldi's programs")
    args = parser.parse_intermixed_args()
    for name in args.workloads:
        find(name)
    if args.sweep is not None and (args.workloads or args.kaldi):
        parser.error("--sweep takes neither workloads nor --kaldi")
    if args.tiny and args.sweep is None:
        parser.error("--tiny needs --sweep")
    if args.jobs < 1:
        parser.error("--jobs must be positive")
    return args


def main() -> int:
    args = parse_arguments()
    if args.logs:
        args.logs.mkdir(parents=True, exist_ok=True)
    has_pytorch = importlib.util.find_spec("torch") is not None
    if not has_pytorch:
        print(f"{sys.executable} has no PyTorch, so its figures are missing")

    gpu = None if args.cpu else find_gpu()
    if gpu or args.sweep is not None or set(args.workloads) - set(NETWORKS):
        names = args.workloads or list(NETWORKS)
        if args.sweep is not None:
            names = sweep(args.sweep, args.tiny)
        print(f"Frames a second on {gpu or 'the CPU'}")
        args.use_gpu = "yes" if gpu else "no"
        return 0 if compare_with_fastest(names, has_pytorch, args) else 1
    try:
        return 0 if compare_on_cpu(has_pytorch, args) else 1
    except subprocess.CalledProcessError:
        return 1  # the script has said why


if __name__ == "__main__":
    sys.exit(main())
