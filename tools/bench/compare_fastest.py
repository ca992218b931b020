"""The table for a GPU, or for a sweep: our default flags beside PyTorch's fastest mode.

Several workloads are prepared at once: their data, PyTorch's compiled steps, and the checks of the
updates. Only when all that has ended are they timed, one process at a time.
"""

import argparse
import statistics
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cli_bench import Trial, workload_of
from networks import Dnn, Lstm, Tdnnf, find, is_sensitive
from runners import MAX_UPDATE_ERROR, Peer

ROW = "{:<15} {:>12}  {:<14} {:>12} {:>7} {:>13} {:>7}  {}"
# These size our first long run; too short a one is followed by a longer.
USUAL_RATIOS = {Dnn: 2.6, Tdnnf: 1.9, Lstm: 5.0}


@dataclass
class Result:
    ratio: float | None
    counts: bool  # nothing failed, and the update_error is within its limit


class Match:
    """One workload, on both sides."""

    def __init__(self, name: str, folder: Path, peer: Peer | None,
                 args: argparse.Namespace, checking: threading.Semaphore) -> None:
        """Does all that is not timed. Raises SystemExit, as the other methods do."""
        self.name, self.peer = name, peer
        self.network = find(name)
        self.trial = Trial(workload_of(self.network), folder, args)
        if peer:
            peer.ask("prepare")
        with checking:
            self.update_error = self.trial.update_error()
            self.limit = self.find_limit()

    def find_limit(self) -> float | None:
        """Where rounding alone exceeds the usual limit, PyTorch's own error sets it."""
        if not is_sensitive(self.network):
            return MAX_UPDATE_ERROR
        if not self.peer:
            return None
        error = self.peer.ask("update-error", self.network.count_steps(self.trial.few))
        return max(1.5 * float(error), MAX_UPDATE_ERROR)

    def time_pytorch(self, peer: Peer) -> dict[str, Any]:
        """The result of the fastest mode."""
        with closing(peer):
            rows: list[dict[str, Any]] = peer.ask("race")
        for row in rows:
            if "error" in row:
                print(f"PyTorch's {row['mode']} failed on {self.name}: {row['error']}",
                      file=sys.stderr)
        if not (timed := [row for row in rows if "error" not in row]):
            raise SystemExit(f"none of PyTorch's modes ran {self.name}")
        return max(timed, key=lambda row: int(row["frames_per_s"]))

    def play(self) -> Result:
        """Times both sides, and prints the row."""
        fastest = self.time_pytorch(self.peer) if self.peer else None
        theirs = fastest["frames_per_s"] if fastest else 0
        guess = USUAL_RATIOS[type(self.network)] * theirs
        ours = self.trial.measure(guess)["frames_per_s"]
        cells = [fastest["mode"], f"{theirs:,}", f"{ours / theirs:.2f}"] if fastest else "---"
        is_verified = self.limit is None or self.update_error < self.limit
        print(ROW.format(self.name, f"{ours:,}", *cells, f"{self.update_error:.4f}",
                         "-" if self.limit is None else f"{self.limit:.4f}", self.network)
              + ("" if is_verified else "  update_error too large"), flush=True)
        return Result(ours / theirs if fastest else None, is_verified)


def play_together(names: list[str], has_pytorch: bool, args: argparse.Namespace) -> list[Result]:
    device = "cuda" if args.use_gpu == "yes" else "cpu"
    # A check trains a whole network in fp32, so only a few at a time fit on the card.
    checking = threading.Semaphore(max(args.jobs // 4, 1))
    results = []
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        with ThreadPoolExecutor(len(names)) as pool:
            matches = []
            for n, name in enumerate(names):
                (folder := scratch / str(n) / name).mkdir(parents=True)
                peer = (stack.enter_context(closing(Peer(name, device, args.modes)))
                        if has_pytorch else None)
                matches.append(pool.submit(Match, name, folder, peer, args, checking))
        for name, match in zip(names, matches):
            try:
                results.append(match.result().play())
            except SystemExit as failure:
                print(failure, file=sys.stderr)
                print(ROW.format(name, "failed", *"-----", find(name)), flush=True)
                results.append(Result(None, counts=False))
    return results


def compare_with_fastest(names: list[str], has_pytorch: bool, args: argparse.Namespace) -> bool:
    """Prints the table, and says whether its figures count."""
    print(ROW.format("workload", "ours", "PyTorch's mode", "PyTorch", "ratio", "update_error",
                     "limit", "network; batch; optimiser"), flush=True)
    results = [result for first in range(0, len(names), args.jobs)
               for result in play_together(names[first:first + args.jobs], has_pytorch, args)]
    ratios = [(result.ratio, name) for name, result in zip(names, results) if result.ratio]
    if ratios:
        least, name = min(ratios)
        mean = statistics.geometric_mean(ratio for ratio, _ in ratios)
        print(f"Over {len(ratios)} of {len(names)} workloads, the least ratio is {least:.2f} "
              f"({name}), and the geometric mean is {mean:.2f}")
    return all(result.counts for result in results)
