#!/usr/bin/env python3
"""Measures what flags, fusing and the profile cost, the memory, and nnet-forward's speed.

The workloads are those of cli_bench.py. Training's first iteration, which records the step, is
left out. Prints the rows of the tables in docs/reference/performance.md.

    settings.py BIN_DIR [TABLE...]
"""

import argparse
import json
import shlex
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import cycle
from pathlib import Path
from typing import Any

from cli_bench import WORKLOADS
from cupti_check import prepare

# An iteration then takes about half a second on an H100.
UTTERANCES = {"swbd-dnn": 1200, "small-dnn": 5000, "tiny-dnn": 10000, "lstmp-4": 256,
              "lstmp-64": 2048, "blstm-40": 14000, "blstmp-40": 2200, "tdnnf-small": 7040}
FLAGS = ["", "--momentum=0.9", "--minibatch-size=128", "--minibatch-size=1024", "--optimizer=adamw",
         "--clip-norm=1", "--lr-schedule=cosine --warmup-steps=200", "--label-smoothing=0.1",
         "--freq-masks=2 --time-masks=1"]
ITERATIONS = 4
# The profile probes for other processes after the first iteration, and then every 2 s. A shorter
# run would give the first probe more than its share.
PROFILE_ITERATIONS = 9
# For nnet-forward. Pinning its memory takes 0.1 s or more, so a fast output needs a longer run.
PIPED_UTTERANCES = 600
DROPPED_UTTERANCES = 6000

Rows = Iterator[list[str]]


@dataclass(frozen=True)
class Training:
    frames: int
    seconds: float  # of an iteration, by the times at which its log lines arrive
    profile: Any  # the last iteration's, unless the profile was off

    def speed(self) -> float:
        return self.frames / self.seconds


@dataclass(frozen=True)
class Bench:
    bin_dir: Path
    scratch: Path
    scale: float

    def scaled(self, count: int) -> int:
        return max(round(self.scale * count), 1)

    def utterances(self, workload: str) -> int:
        return self.scaled(UTTERANCES[workload])

    @cache
    def command(self, workload: str) -> list[str]:
        (self.scratch / workload).mkdir()
        words = prepare(WORKLOADS[workload], self.scratch / workload, self.bin_dir,
                        self.utterances(workload))
        return [word for word in words if not word.startswith(("--max-iters", "--profile-json"))]

    @cache
    def train(self, workload: str, flags: str = "", iterations: int = ITERATIONS) -> Training:
        *options, features, targets, model, out = self.command(workload)
        has_profile = "--profile=off" not in flags
        options += [f"--max-iters={iterations}", *shlex.split(flags)]
        options += ["--profile-json=profile.jsonl"] * has_profile
        folder = self.scratch / workload
        with subprocess.Popen([*options, features, targets, model, out], cwd=folder, text=True,
                              stderr=subprocess.PIPE) as process:
            log = [(time.perf_counter(), line) for line in process.stderr or []]
        if process.returncode:
            raise SystemExit(f"{workload} {flags} failed: {log[-1][1]}")
        ends = [when for when, line in log if "AvgLoss:" in line]
        lines = (folder / "profile.jsonl").read_text().splitlines() if has_profile else ["null"]
        return Training(WORKLOADS[workload].length * self.utterances(workload),
                        (ends[-1] - ends[0]) / (iterations - 1), json.loads(lines[-1]))

    def forward(self, workload: str, utterances: int, output: str, *flags: str,
                frames: int = 500) -> Any:
        """The profile of a run whose standard output, if it has any, is read and dropped."""
        transform = [word for word in self.command(workload) if word.startswith("--feature-")]
        folder = self.scratch / workload
        places = cycle((folder / "feats.scp").read_text().split()[1::2])
        (folder / "some.scp").write_text("".join(f"utt{n:08d} {next(places)}[0:{frames - 1}]\n"
                                                 for n in range(utterances)))
        command = shlex.join([str(self.bin_dir / "nnet-forward"), "--use-gpu=yes", *transform,
                              *flags, "--profile-json=forward.json", "init.nnet", "scp:some.scp",
                              output])
        done = subprocess.run(["bash", "-o", "pipefail", "-c", f"{command} | cat >/dev/null"],
                              cwd=folder, stderr=subprocess.PIPE, text=True)
        if done.returncode:
            raise SystemExit(f"{command} failed:\n{done.stderr[-2000:]}")
        return json.loads((folder / "forward.json").read_text())


def seconds_of(profile: Any, name: str) -> float:
    return float(sum(op["seconds"] for op in profile["ops"] if op["name"] == name))


def flags_table(bench: Bench) -> Rows:
    yield ["`swbd-dnn` with", "Frames a second"]
    for flags in FLAGS:
        yield [f"`{flags}`" if flags else "The defaults",
               f"{bench.train('swbd-dnn', flags).speed():,.0f}"]


def fusing_table(bench: Bench) -> Rows:
    names = ["AddMatMat", "Update", "Sigmoid"]
    yield ["Workload", *names, "The rest", "Frames a second", "Fused"]
    for workload in "swbd-dnn", "small-dnn":
        plain = bench.train(workload, "--fuse=false")
        total = sum(op["seconds"] for op in plain.profile["ops"])
        shares = [seconds_of(plain.profile, name) / total for name in names]
        yield [f"`{workload}`", *(f"{share:.1%}" for share in [*shares, 1 - sum(shares)]),
               f"{plain.speed():,.0f}",
               f"{plain.seconds / bench.train(workload).seconds:.1f} times"]


def profile_table(bench: Bench) -> Rows:
    yield ["Workload", "`--profile=off`", "Default", "Cost"]
    for workload in UTTERANCES:
        off, on = (bench.train(workload, flags, PROFILE_ITERATIONS).seconds
                   for flags in ("--profile=off", ""))
        yield [f"`{workload}`", f"{off:.4f}", f"{on:.4f}", f"{on / off - 1:.1%}"]


def memory_table(bench: Bench) -> Rows:
    yield ["Workload", "Matrices, MB", "Peak on the host, MB"]
    for workload in "swbd-dnn", "blstmp-40":
        profile = bench.train(workload).profile
        yield [f"`{workload}`",
               *(f"{profile[f'peak_{side}_bytes'] / 1e6:,.0f}" for side in ("device", "host"))]


def forward_table(bench: Bench) -> Rows:
    yield ["Network", "Into a pipe", "Into `/dev/null`", "Of the bus", "An utterance of 3 s"]
    for workload in "swbd-dnn", "blstmp-40":
        count = bench.scaled(PIPED_UTTERANCES)
        piped = bench.forward(workload, count, "ark:-")
        dropped = bench.forward(workload, bench.scaled(DROPPED_UTTERANCES), "ark:/dev/null")
        single = bench.forward(workload, count, "ark:/dev/null", "--num-streams=1", frames=300)
        writing = seconds_of(piped, "(writing output)") / piped["wall_s"]
        speed = dropped["frames"] / dropped["wall_s"]
        bus = dropped["peaks"]["bus_bytes_per_s"]
        yield [f"`{workload}`", f"{piped['frames'] / piped['wall_s']:,.0f} ({writing:.0%})",
               f"{speed:,.0f}", f"{speed * 4 * WORKLOADS[workload].pdfs / bus:.0%}" if bus else "-",
               f"{single['wall_s'] / count * 1e3:.1f} ms"]


TABLES = {"flags": flags_table, "fusing": fusing_table, "profile": profile_table,
          "memory": memory_table, "forward": forward_table}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("bin_dir", type=lambda p: Path(p).resolve())
    parser.add_argument("tables", nargs="*", default=list(TABLES), help=f"of {', '.join(TABLES)}")
    parser.add_argument("--scale", type=float, default=1, help="of the data, for a slower device")
    args = parser.parse_intermixed_args()
    if unknown := set(args.tables) - set(TABLES):
        parser.error(f"there is no table {min(unknown)}; there are {', '.join(TABLES)}")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(args.bin_dir, Path(scratch), args.scale)
        for name in args.tables:
            for row in TABLES[name](bench):
                print("|", " | ".join(row), "|", flush=True)
            print()


if __name__ == "__main__":
    main()
