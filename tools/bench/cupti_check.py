#!/usr/bin/env python3
"""Checks the profile's rows against CUPTI's activity records of the same training.

Each workload of cli_bench.py is trained for two iterations under the recorder, and the second is
compared. Every row above 5% must agree within 10%, or 1.5 us a call. A run without the recorder
shows how much CUPTI itself changes. It needs a GPU, a C++ compiler and CUPTI.

    cupti_check.py BIN_DIR [WORKLOAD...]
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from cli_bench import WORKLOADS, Workload, write_model, write_pool
from cupti_records import read_records, seconds_by_op

LEAST_SHARE = 0.05
RELATIVE_TOLERANCE = 0.1
TOLERANCE_US = 1.5


def build_recorder(roots: list[Path], folder: Path) -> Path:
    """`roots` are folders with include/ and lib/ or lib64/ in them."""
    roots = [*roots, *(root / "extras/CUPTI" for root in roots)]
    libraries = [file for root in roots for file in sorted(root.glob("lib*/libcupti.so*"))]
    if not libraries:
        raise SystemExit(f"there is no libcupti under {roots[0]}; try --cuda")
    recorder = folder / "recorder.so"
    subprocess.run([os.environ.get("CXX", "g++"), "-std=c++20", "-O2", "-shared", "-fPIC",
                    *(f"-isystem{root}/include" for root in roots),
                    Path(__file__).resolve().parents[1] / "cupti/recorder.cc", libraries[0],
                    f"-Wl,-rpath,{libraries[0].parent}", "-ldl", "-o", recorder], check=True)
    return recorder


def prepare(work: Workload, folder: Path, bin_dir: Path, utterances: int) -> list[str]:
    """Writes the model and the data, and returns the command that trains on them."""
    flags = shlex.split(work.command)[1:] + write_model(work, folder, bin_dir)
    chosen = list(islice(cycle(write_pool(folder, work, [work.length] * 8)), utterances))
    for name, column in ("feats", 1), ("post", 2):
        lines = (f"utt{n:08d} {name}.ark:{entry[column]}\n" for n, entry in enumerate(chosen))
        (folder / f"{name}.scp").write_text("".join(lines))
    return [str(bin_dir / "nnet-train"), *flags, "--use-gpu=yes", "--max-iters=2",
            "--profile-json=profile.jsonl", "scp:feats.scp", "scp:post.scp", "init.nnet",
            "/dev/null"]


def train(command: list[str], folder: Path, variables: dict[str, str]) -> Any:
    """Returns the last iteration's profile."""
    done = subprocess.run(command, cwd=folder, env=os.environ | variables, capture_output=True,
                          text=True)
    if done.returncode:
        raise SystemExit(f"{shlex.join(command)} failed:\n{done.stderr[-2000:]}")
    return json.loads((folder / "profile.jsonl").read_text().splitlines()[-1])


def compare(profile: Any, plain: Any, cupti: dict[str, float]) -> bool:
    """Prints the rows in microseconds for a call, and returns whether those that count agree."""
    plain_us = {op["name"]: 1e6 * op["seconds"] / op["calls"] for op in plain["ops"]}
    print(f"{'op':<44}{'share':>7}{'profile':>9}{'CUPTI':>9}{'ratio':>7}{'no CUPTI':>10}")
    all_agree = True
    for op in profile["ops"]:
        name, share = op["name"], op["seconds"] / profile["wall_s"]
        if name.startswith("("):
            continue
        ours, theirs = (1e6 * s / op["calls"] for s in (op["seconds"], cupti.get(name, 0)))
        agrees = abs(ours - theirs) <= max(RELATIVE_TOLERANCE * theirs, TOLERANCE_US)
        counts = share > LEAST_SHARE
        all_agree &= agrees or not counts
        ratio = f"{ours / theirs:.2f}" if theirs > 0 else "-"
        print(f"{name[:44]:<44}{share:>7.1%}{ours:>9.1f}{theirs:>9.1f}{ratio:>7}"
              f"{plain_us.get(name, 0):>10.1f}", ("agrees" if agrees else "DIFFERS") * counts)
    names = {op["name"] for op in profile["ops"]}
    others = sum(seconds for name, seconds in cupti.items() if name not in names)
    print(f"Stamps and other work of no op: {others:.4f} s. The iteration took "
          f"{profile['wall_s']:.3f} s, and {plain['wall_s']:.3f} s without CUPTI.")
    return all_agree


def check(name: str, folder: Path, recorder: Path, args: argparse.Namespace) -> bool:
    print(f"== {name}", flush=True)
    command = prepare(WORKLOADS[name], folder, args.bin_dir, args.utterances)
    plain = train(command, folder, {})
    records = (args.keep or folder) / f"{name}.records"
    profile = train(command, folder, {"CUDA_INJECTION64_PATH": str(recorder),
                                      "NVTX_INJECTION64_PATH": str(recorder),
                                      "DOPPIO_CUPTI_RECORDS": str(records)})
    records.with_suffix(".json").write_text(json.dumps(profile) + "\n")
    with records.open() as lines:
        read = read_records(lines)
    if profile["title"] not in read.reports or not read.work:
        raise SystemExit("the records lack NVTX ranges or kernels; is another profiler attached, "
                         "or was doppio built without nvtx3?")
    return compare(profile, plain, seconds_by_op(read, profile["title"]))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("bin_dir", type=lambda p: Path(p).resolve())
    parser.add_argument("workloads", nargs="*", default=["swbd-dnn", "blstmp-40", "tdnnf-small"])
    parser.add_argument("--cuda", type=Path, action="append", default=[],
                        help="a folder with CUPTI's include/ and lib/, besides /usr/local/cuda")
    # The first 64 steps are all timed. With so many utterances, the second iteration is sampled.
    parser.add_argument("--utterances", type=int, default=2560, help="of 500 or 600 frames each")
    parser.add_argument("--keep", type=lambda p: Path(p).resolve(),
                        help="folder for each workload's records and profile")
    args = parser.parse_intermixed_args()
    if unknown := set(args.workloads) - set(WORKLOADS):
        parser.error(f"there is no workload {min(unknown)}; there are {', '.join(WORKLOADS)}")
    if args.keep:
        args.keep.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        roots = [*(root.resolve() for root in args.cuda), Path("/usr/local/cuda")]
        recorder = build_recorder(roots, Path(scratch))
        results = [check(name, Path(scratch), recorder, args) for name in args.workloads]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
