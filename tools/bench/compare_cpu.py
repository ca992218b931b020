"""The table for a CPU: both precisions, beside Kaldi and PyTorch.

Other work on a shared machine slows every contestant, so they take turns and each keeps its best.
"""

import argparse
import json
import tempfile
from collections.abc import Callable
from pathlib import Path

from networks import find, is_sensitive
from runners import MAX_UPDATE_ERROR, run_cli_bench, run_script

WORKLOADS = ["swbd-dnn", "small-dnn", "tiny-dnn", "lstmp-4", "blstm-40"]
ROW = "{:<10} {:>10} {:>9} {:>10} {:>6} {:>8} {:>10} {:>10} {:>6} {:>13}"


class Contest:
    """The best figures for one workload."""

    def __init__(self, workload: str, has_pytorch: bool, args: argparse.Namespace) -> None:
        self.workload = workload
        self.args = args
        self.best: dict[str, float] = {}
        self.update_errors: dict[str, float] = {}
        self.flops_per_frame = 0.0
        self.turns: dict[str, Callable[[], float]] = {
            "fp32": lambda: self.ours("fp32"), "mixed": lambda: self.ours("mixed")}
        if args.kaldi:
            self.turns["kaldi"] = self.kaldi
        if has_pytorch:
            self.turns |= {"torch-fp32": lambda: self.pytorch("eager-fp32"),
                           "torch-bf16": lambda: self.pytorch("eager-bf16"), "gemm": gemm_rate}

    def play_round(self) -> None:
        for name, turn in self.turns.items():
            self.best[name] = max(self.best.get(name, 0), turn())

    def ours(self, precision: str) -> float:
        verifies = precision not in self.update_errors
        with tempfile.NamedTemporaryFile("r") as profile:
            flags = f"--precision={precision} --profile-json={profile.name} {self.args.flags}"
            row = run_cli_bench(self.args.bin_dir, self.workload, self.args, verify=verifies,
                                use_gpu="no", flags=flags, repeats=1)
            last = json.loads(Path(profile.name).read_text())
        self.flops_per_frame = sum(op["flops"] for op in last["ops"]) / last["frames"]
        if verifies:
            self.update_errors[precision] = row["update_error"]
        return float(row["frames_per_s"])

    def kaldi(self) -> float:
        row = run_cli_bench(self.args.kaldi, self.workload, self.args, verify=False, use_gpu="no",
                            flags=None, logs=None, repeats=1)
        return float(row["frames_per_s"])

    def pytorch(self, mode: str) -> float:
        row, = run_script("torch_peer.py", [self.workload, "--device=cpu", "--modes", mode])
        return float(row.get("frames_per_s", 0))

    def row(self) -> str:
        def speed(name: str) -> str:
            return f"{self.best[name]:,.0f}" if self.best.get(name) else "-"

        def ratio(ours: float, *peers: str, form: str = ".2f") -> str:
            fastest = max(self.best.get(name, 0) for name in peers)
            return format(ours / fastest, form) if fastest else "-"

        return ROW.format(self.workload, speed("fp32"), speed("kaldi"), speed("torch-fp32"),
                          ratio(self.best["fp32"], "kaldi", "torch-fp32"),
                          ratio(self.best["fp32"] * self.flops_per_frame, "gemm", form=".0%"),
                          speed("mixed"), speed("torch-bf16"),
                          ratio(self.best["mixed"], "torch-bf16"),
                          f"{max(self.update_errors.values()):.4f}")


def gemm_rate() -> float:
    """The FLOP/s of PyTorch's fp32 product at its best size."""
    rows = run_script("torch_peer.py", ["--device=cpu", "--gemm"])
    return float(max(row["flops_per_s"] for row in rows))


def compare_on_cpu(has_pytorch: bool, args: argparse.Namespace) -> bool:
    """Prints the table, and says whether its figures count."""
    for name in args.workloads:
        if is_sensitive(find(name)):
            raise SystemExit(f"{name} has no peer in nnet1; see tools/bench/nnet3_peer.py")
    print(f"Frames a second on the CPU, the best of {args.rounds}")
    print(ROW.format("workload", "fp32", "Kaldi", "PyTorch", "ratio", "of GEMM", "mixed",
                     "PyTorch", "ratio", "update_error"), flush=True)
    contests = [Contest(name, has_pytorch, args) for name in args.workloads or WORKLOADS]
    for contest in contests:
        for _ in range(args.rounds):
            contest.play_round()
        print(contest.row(), flush=True)
    if has_pytorch:
        rates = ", ".join(f"{contest.best['gemm'] / 1e9:.0f}" for contest in contests)
        print(f"The best GEMM beside each workload ran at {rates} GFLOP/s")
    return all(max(contest.update_errors.values()) < MAX_UPDATE_ERROR for contest in contests)
