"""Times the reference workloads with our programs and with PyTorch, and prints one table.

Speeds are in frames a second. The status is 1 if a run fails or an update_error is too large.
"""

import argparse
import importlib.util
import re
import shutil
import subprocess
import sys
from operator import itemgetter
from pathlib import Path
from typing import Any

from cli_bench import WORKLOADS
from compare_cpu import compare_on_cpu
from lfmmi_data import LFMMI_HELP
from runners import run_cli_bench, run_script, update_error_limit

ROW = "{:<11} {:>12}  {:<14} {:>12} {:>7} {:>13} {:>7}"


def find_gpu() -> str | None:
    """The name of the first card, if there is one."""
    if not shutil.which("nvidia-smi"):
        return None
    cards = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True).stdout
    found = re.search(r"^GPU \d+: (.*?) \(UUID", cards, re.MULTILINE)
    return found[1] if found else None


def time_pytorch(workload: str, args: argparse.Namespace) -> dict[str, Any] | None:
    """The result of the fastest mode."""
    modes = ["--modes", *args.modes] if args.modes else []
    rows = run_script("torch_peer.py", [workload, *modes])
    for row in rows:
        if "error" in row:
            print(f"PyTorch's {row['mode']} failed on {workload}: {row['error']}", file=sys.stderr)
    timed = [row for row in rows if "error" not in row]
    return max(timed, key=itemgetter("frames_per_s")) if timed else None


def compare(workload: str, has_pytorch: bool, args: argparse.Namespace) -> bool:
    """Prints the workload's row, and says whether its figures count."""
    try:
        ours = run_cli_bench(args.bin_dir, workload, args, verify=True, use_gpu="yes")
        peer = time_pytorch(workload, args) if has_pytorch else None
        limit = update_error_limit(workload, has_pytorch, "cuda")
    except subprocess.CalledProcessError:
        print(ROW.format(workload, "failed", *"-----"), flush=True)
        return False

    peer_cells = ["failed" if has_pytorch else "-", "-", "-"]
    if peer:
        ratio = ours["frames_per_s"] / peer["frames_per_s"]
        peer_cells = [peer["mode"], f"{peer['frames_per_s']:,}", f"{ratio:.2f}"]
    verified = limit is None or ours["update_error"] < limit
    print(ROW.format(workload, f"{ours['frames_per_s']:,}", *peer_cells,
                     f"{ours['update_error']:.4f}", "-" if limit is None else f"{limit:.4f}")
          + ("" if verified else "  too large"), flush=True)
    return verified and (peer is not None or not has_pytorch)


def compare_on_gpu(gpu: str, has_pytorch: bool, args: argparse.Namespace) -> bool:
    print(f"Frames a second on {gpu}")
    print(ROW.format("workload", "ours", "PyTorch's mode", "PyTorch", "ratio", "update_error",
                     "limit"), flush=True)
    return all([compare(name, has_pytorch, args) for name in args.workloads or WORKLOADS])


def pytorch_mode(word: str) -> str:
    if not re.fullmatch(r"(eager|graph|compiled)-(fp32|tf32|bf16|fp16)", word):
        raise argparse.ArgumentTypeError(f"{word} is no mode; workloads go before --modes")
    return word


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/bench/run.sh", description=__doc__)
    parser.add_argument("bin_dir", type=Path, help="the folder of the programs to time")
    parser.add_argument("workloads", nargs="*", default=[],
                        help=f"of {', '.join(WORKLOADS)} (default: all; on a CPU, five)")
    parser.add_argument("--seconds", type=float, help="least extra time to measure")
    parser.add_argument("--repeats", type=int, help="GPU: long runs to take the median of")
    parser.add_argument("--ragged", action="store_true",
                        help="our utterances have 110 to 890 frames")
    parser.add_argument("--piped", action="store_true",
                        help="feed our trainer as Kaldi's recipes do")
    parser.add_argument("--lfmmi", metavar="DENOMINATOR", help=LFMMI_HELP)
    parser.add_argument("--flags", help="more flags for the trainer, as in --flags=--profile=off")
    parser.add_argument("--plain-flags", help="the flags that select the plain path")
    parser.add_argument("--logs", type=Path, help="folder for each workload's log")
    parser.add_argument("--modes", nargs="+", type=pytorch_mode,
                        help="GPU: PyTorch's modes, such as graph-bf16 compiled-bf16")
    parser.add_argument("--cpu", action="store_true", help="time the CPU even if there is a GPU")
    parser.add_argument("--rounds", type=int, default=5, help="CPU: turns to take the best of")
    parser.add_argument("--kaldi", type=Path, help="CPU: the folder of Kaldi's programs")
    args = parser.parse_intermixed_args()
    for name in args.workloads:
        if name not in WORKLOADS:
            parser.error(f"unknown workload {name}; there are {', '.join(WORKLOADS)}")
    return args


def main() -> int:
    args = parse_arguments()
    if args.logs:
        args.logs.mkdir(parents=True, exist_ok=True)
    has_pytorch = importlib.util.find_spec("torch") is not None
    if not has_pytorch:
        print(f"{sys.executable} has no PyTorch, so its figures are missing")

    if not args.cpu and (gpu := find_gpu()):
        return 0 if compare_on_gpu(gpu, has_pytorch, args) else 1
    try:
        return 0 if compare_on_cpu(has_pytorch, args) else 1
    except subprocess.CalledProcessError:
        return 1  # the script has said why


if __name__ == "__main__":
    sys.exit(main())
