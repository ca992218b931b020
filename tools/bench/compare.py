"""Times the reference workloads with our programs and with PyTorch, and prints one table.

Speeds are in frames a second. The status is 1 if a run fails or an update_error is too large.
"""

import argparse
import importlib.util
import json
import re
import shutil
import subprocess
import sys
from operator import itemgetter
from pathlib import Path
from typing import Any

from cli_bench import WORKLOADS

MAX_UPDATE_ERROR = 0.03  # beyond this the fast path is not doing the plain path's work
PASSED_ON = ["seconds", "repeats", "flags", "plain_flags", "logs"]
CPU_MODES = ["eager-fp32", "eager-bf16"]
ROW = "{:<10} {:>12}  {:<14} {:>12} {:>7} {:>13}"


def find_gpu() -> str | None:
    """The name of the first card, if there is one."""
    if not shutil.which("nvidia-smi"):
        return None
    cards = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True).stdout
    found = re.search(r"^GPU \d+: (.*?) \(UUID", cards, re.MULTILINE)
    return found[1] if found else None


def run_script(name: str, words: list[str]) -> tuple[list[dict[str, Any]], bool]:
    """The JSON lines that a script beside this one prints, and whether it succeeded."""
    done = subprocess.run([sys.executable, str(Path(__file__).with_name(name)), *words],
                          stdout=subprocess.PIPE, text=True)
    rows = [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]
    return rows, done.returncode == 0


def time_ours(workload: str, on_gpu: bool, args: argparse.Namespace) -> dict[str, Any] | None:
    words = [str(args.bin_dir), workload, "--verify", f"--use-gpu={'yes' if on_gpu else 'no'}"]
    words += [f"--{name.replace('_', '-')}={value}" for name in PASSED_ON
              if (value := getattr(args, name)) is not None]
    words += ["--ragged"] if args.ragged else []
    rows, succeeded = run_script("cli_bench.py", words)
    return rows[0] if succeeded else None


def time_pytorch(workload: str, on_gpu: bool, args: argparse.Namespace) -> dict[str, Any] | None:
    """The result of the fastest mode."""
    modes = args.modes or ([] if on_gpu else CPU_MODES)
    words = [workload, f"--device={'cuda' if on_gpu else 'cpu'}"]
    rows, succeeded = run_script("torch_peer.py", words + (["--modes", *modes] if modes else []))
    for row in rows:
        if "error" in row:
            print(f"PyTorch's {row['mode']} failed on {workload}: {row['error']}", file=sys.stderr)
    timed = [row for row in rows if "error" not in row]
    return max(timed, key=itemgetter("frames_per_s")) if succeeded and timed else None


def compare(workload: str, on_gpu: bool, has_pytorch: bool, args: argparse.Namespace) -> bool:
    """Prints the workload's row, and says whether its figures count."""
    ours = time_ours(workload, on_gpu, args)
    if ours is None:
        print(ROW.format(workload, "failed", *"----"), flush=True)
        return False

    peer = time_pytorch(workload, on_gpu, args) if has_pytorch else None
    peer_cells = ["failed" if has_pytorch else "-", "-", "-"]
    if peer:
        ratio = ours["frames_per_s"] / peer["frames_per_s"]
        peer_cells = [peer["mode"], f"{peer['frames_per_s']:,}", f"{ratio:.2f}"]
    verified: bool = ours["update_error"] < MAX_UPDATE_ERROR
    print(ROW.format(workload, f"{ours['frames_per_s']:,}", *peer_cells,
                     f"{ours['update_error']:.4f}")
          + ("" if verified else f"  too large: must be under {MAX_UPDATE_ERROR}"), flush=True)
    return verified and (peer is not None or not has_pytorch)


def pytorch_mode(word: str) -> str:
    if not re.fullmatch(r"(eager|graph|compiled)-(fp32|tf32|bf16|fp16)", word):
        raise argparse.ArgumentTypeError(f"{word} is no mode; workloads go before --modes")
    return word


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/bench/run.sh", description=__doc__)
    parser.add_argument("bin_dir", type=Path, help="the folder of the programs to time")
    parser.add_argument("workloads", nargs="*", default=[],
                        help=f"of {', '.join(WORKLOADS)} (default: all that have their trainer)")
    parser.add_argument("--seconds", type=float, help="least extra time to measure")
    parser.add_argument("--repeats", type=int, help="long runs to take the median of")
    parser.add_argument("--ragged", action="store_true",
                        help="our utterances have 110 to 890 frames, not 500")
    parser.add_argument("--flags", help="more flags for the trainer, as in --flags=--profile=off")
    parser.add_argument("--plain-flags", help="the flags that select the plain path")
    parser.add_argument("--logs", type=Path, help="folder for each workload's log")
    parser.add_argument("--modes", nargs="+", type=pytorch_mode,
                        help="PyTorch's modes, such as graph-bf16 compiled-bf16")
    args = parser.parse_intermixed_args()
    for name in args.workloads:
        if name not in WORKLOADS:
            parser.error(f"unknown workload {name}; there are {', '.join(WORKLOADS)}")
    return args


def choose_workloads(asked: list[str], bin_dir: Path) -> list[str]:
    chosen = []
    for name in asked or WORKLOADS:
        trainer = WORKLOADS[name].command.split()[0]
        if (bin_dir / trainer).exists():
            chosen.append(name)
        elif asked:
            sys.exit(f"{name} needs {trainer}, which is not in {bin_dir}")
        else:
            print(f"Leaving out {name}: {bin_dir} has no {trainer}")
    return chosen or sys.exit("There is nothing to time")


def main() -> int:
    args = parse_arguments()
    workloads = choose_workloads(args.workloads, args.bin_dir)
    if args.logs:
        args.logs.mkdir(parents=True, exist_ok=True)
    has_pytorch = importlib.util.find_spec("torch") is not None
    if not has_pytorch:
        print(f"{sys.executable} has no PyTorch, so these are our figures alone")

    gpu = find_gpu()
    print(f"Frames a second on {gpu or 'the CPU'}")
    print(ROW.format("workload", "ours", "PyTorch's mode", "PyTorch", "ratio", "update_error"),
          flush=True)
    counted = [compare(name, gpu is not None, has_pytorch, args) for name in workloads]
    return 0 if all(counted) else 1


if __name__ == "__main__":
    sys.exit(main())
