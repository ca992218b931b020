"""Runs the two scripts that do the timing, each in a process of its own."""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from cli_bench import WORKLOADS

MAX_UPDATE_ERROR = 0.03  # beyond this the fast path is not doing the plain path's work
PASSED_ON = ["seconds", "repeats", "flags", "plain_flags", "logs", "lfmmi"]


def run_script(name: str, words: list[str]) -> list[dict[str, Any]]:
    """The JSON lines that a script beside this one prints. Raises CalledProcessError."""
    done = subprocess.run([sys.executable, str(Path(__file__).with_name(name)), *words],
                          stdout=subprocess.PIPE, text=True, check=True)
    return [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]


def update_error_limit(workload: str, has_pytorch: bool, device: str) -> float | None:
    """With ReLUs and AdamW, rounding alone exceeds the usual limit, and PyTorch's error sets it."""
    steps = WORKLOADS[workload].verified_steps
    if not steps:
        return MAX_UPDATE_ERROR
    if not has_pytorch:
        return None
    row, = run_script("torch_peer.py", [workload, f"--device={device}", f"--update-error={steps}"])
    return 1.5 * float(row["update_error"])


def run_cli_bench(bin_dir: Path, workload: str, args: argparse.Namespace, verify: bool,
                  **overrides: object) -> dict[str, Any]:
    options = {name: getattr(args, name) for name in PASSED_ON} | overrides
    words = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()
             if value is not None]
    words += ["--verify"] * verify + ["--ragged"] * args.ragged + ["--piped"] * args.piped
    return run_script("cli_bench.py", [str(bin_dir), workload, *words])[0]
