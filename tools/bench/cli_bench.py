#!/usr/bin/env python3
"""End-to-end training speed of any toolkit that takes Kaldi's nnet1 command lines.

Each workload is trained from archives on disk, through an scp, at a small and a large size; the
extra frames over the extra wall time give the speed, so start-up and model I/O cancel out while
reading, splicing and shuffling count. Prints one JSON line for each workload.

    cli_bench.py BIN_DIR [--use-gpu yes|no] [--flags='--verbose=1 ...'] [WORKLOAD...]
"""

import argparse
import gzip
import json
import math
import os
import random
import re
import shlex
import statistics
import struct
import subprocess
import tempfile
import time
from array import array
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from lfmmi_data import LFMMI_HELP, Phone, numerator, phones_of, write_denominator
from networks import CHUNK, FEATURES, NETWORKS, SPLICED, UTTERANCE, Dnn, Lstm, Network, Tdnnf, find

RAGGED = random.Random(2).sample(range(110, 900, 20), 40)
# Of an array's norm: 16 steps of a float. The lower layers of a deep LSTM may change by less, and
# then the weights' own rounding decides how.
LEAST_CHANGE = 2e-6
ARRAY = re.compile(rb"FM \x04(....)\x04(....)|FV \x04(....)", re.DOTALL)


def output_layer(dim: int, pdfs: int) -> list[str]:
    return [affine(dim, pdfs), f"<Softmax> <InputDim> {pdfs} <OutputDim> {pdfs}"]


def affine(a: int, b: int) -> str:
    return (f"<AffineTransform> <InputDim> {a} <OutputDim> {b} <BiasMean> 0 <BiasRange> 0 "
            f"<ParamStddev> {3.5 * (2 / (a + b)) ** 0.5:.4f}")


@dataclass
class Workload:
    proto: list[str] | str  # a prototype's lines, or a description
    dim: int
    pdfs: int
    command: str
    splice: bool = False
    length: int = UTTERANCE
    phones: list[Phone] | None = None  # of LF-MMI's numerators


@dataclass
class Run:
    frames: int
    seconds: float
    log: str


def trainer(network: Network, kaldi_name: str) -> str:
    """Under Kaldi's name where it can be, so that Kaldi's programs take the same command line."""
    program = "nnet-train --optimizer=adamw" if network.uses_adamw else kaldi_name
    return f"{program} --learn-rate={network.rate:g}"


def dnn(network: Dnn) -> Workload:
    proto: list[str] | str
    if network.units == "sigmoid":
        dims = network.dim, *network.widths
        proto = [line for a, b in zip(dims, dims[1:])
                 for line in (affine(a, b), f"<Sigmoid> <InputDim> {b} <OutputDim> {b}")]
        proto += output_layer(dims[-1], network.pdfs)
    else:
        rest = "layernorm,dropout:0.2," if network.units == "normalised" else ""
        layers = "".join(f"relu:{width},{rest}" for width in network.widths)
        proto = f"net:{network.dim},{layers}softmax:{network.pdfs}"
    command = f"{trainer(network, 'nnet-train-frmshuff')} --minibatch-size={network.batch}"
    return Workload(proto, FEATURES, network.pdfs, command, splice=network.dim == SPLICED)


def lstm(network: Lstm) -> Workload:
    kind = "Blstm" if network.is_bidirectional else "Lstm"
    options = f"<ParamRange> {min(0.06, (3 / network.cells) ** 0.5):.3g}"
    if network.projection:
        kind, options = kind + "Projected", f"<CellDim> {network.cells} {options}"
    out = network.output_dim
    proto = [f"<{kind}> <InputDim> {out if n else network.dim} <OutputDim> {out} {options}"
             for n in range(network.layers)] + output_layer(out, network.pdfs)
    if network.is_bidirectional:
        rows = (max(network.streams, 40) + 1) * network.steps
        command = f"{trainer(network, 'nnet-train-multistream-perutt')} --max-frames={rows}"
    else:
        command = f"{trainer(network, 'nnet-train-multistream')} --batch-size={network.steps}"
    return Workload(proto, network.dim, network.pdfs, f"{command} --num-streams={network.streams}")


def tdnnf(network: Tdnnf) -> Workload:
    layer = f"tdnnf:{network.width}/{network.bottleneck}"
    head = f"prefinal:{network.width}/{network.prefinal},softmax:{network.pdfs}"
    proto = (f"net:{FEATURES},tdnn:{network.width},3*{layer},subsample:3,{layer}/0,"
             f"{network.late_layers}*{layer},bottleneck:{network.prefinal},"
             f"head:output,{head},head:output-xent,{head}")
    command = (f"{trainer(network, 'nnet-train --optimizer=sgd')} --num-streams={network.chunks} "
               "--objective-function=output=xent,output-xent=0.1*xent")
    return Workload(proto, FEATURES, network.pdfs, command,
                    length=network.CHUNKS_IN_UTTERANCE * CHUNK)


def workload_of(network: Network) -> Workload:
    if isinstance(network, Dnn):
        return dnn(network)
    return lstm(network) if isinstance(network, Lstm) else tdnnf(network)


WORKLOADS = {name: workload_of(network) for name, network in NETWORKS.items()}


def with_lfmmi(work: Workload, denominator: str, folder: Path) -> Workload:
    """A TDNN-F workload whose main head learns by LF-MMI."""
    if not isinstance(work.proto, str) or "output=xent" not in work.command:
        raise SystemExit("--lfmmi is for the TDNN-F workloads")
    write_denominator(denominator, work.pdfs, folder / "den.fst")
    return replace(work, proto=work.proto.replace("softmax", "linear", 1),
                   phones=phones_of(folder / "den.fst"),
                   command=work.command.replace("output=xent", "output=lfmmi")
                   + " --denominator=den.fst")


def int32(value: int) -> bytes:
    return b"\4" + struct.pack("<i", value)


def write_pool(folder: Path, work: Workload, lengths: list[int]) -> list[tuple[int, int, int]]:
    """Archives learnable, speech-like data: runs of ten noisy frames a class.

    Returns each utterance's frames and its offsets in the two archives.
    """
    rng = random.Random(1)
    classes = rng.sample(range(work.pdfs), min(work.pdfs, 100))
    means = {c: [rng.gauss(0, 0.7) for _ in range(work.dim)] for c in classes}
    distinct = []
    for length in lengths:
        labels = [c for c in rng.choices(classes, k=length // 10) for _ in range(10)]
        values = array("f", (m + rng.gauss(0, 0.7) for c in labels for m in means[c]))
        frames = (int32(1) + int32(c) + b"\4" + struct.pack("<f", 1) for c in labels)
        items = list(map(int32, numerator(labels, work.phones)) if work.phones else frames)
        distinct.append((length, b"\0BFM " + int32(length) + int32(work.dim) + values.tobytes(),
                         b"\0B" + int32(len(items)) + b"".join(items)))
    pool = []
    with open(folder / "feats.ark", "wb") as feats, open(folder / "post.ark", "wb") as post:
        for length, matrix, targets in distinct * 25:  # more than a processor's cache holds
            pool.append((length, feats.tell(), post.tell()))
            feats.write(matrix)
            post.write(targets)
    return pool


def run(folder: Path, bin_dir: Path, command: str) -> tuple[float, str]:
    name, *args = shlex.split(command)
    # These two would hold OpenBLAS to slower kernels than it can choose.
    env = {k: v for k, v in os.environ.items()
           if k not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")}
    start = time.perf_counter()
    done = subprocess.run([bin_dir / name, *args], cwd=folder, env=env,
                          capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{command} failed:\n{done.stderr[-2000:]}")
    return time.perf_counter() - start, done.stderr


def feed_as_recipes_do(folder: Path, bin_dir: Path, keys: list[str]) -> str:
    """Writes what Kaldi's steps/nnet/train.sh reads, and returns the two tables that it passes."""
    if not (folder / "packed.scp").exists():
        run(folder, bin_dir, "copy-feats --compress scp:pool.scp ark,scp:packed.ark,packed.scp")
        run(folder, bin_dir, "compute-cmvn-stats scp:packed.scp ark,scp:cmvn.ark,cmvn.scp")
    places = [line.split() for line in (folder / "packed.scp").read_text().splitlines()]
    chosen = list(zip(keys, cycle(places)))
    (folder / "utt2spk").write_text("".join(f"{key} {name}\n" for key, (name, _) in chosen))
    random.Random(3).shuffle(chosen)
    (folder / "feats.scp").write_text("".join(f"{key} {place}\n" for key, (_, place) in chosen))
    with gzip.open(folder / "ali.gz", "wb", compresslevel=1) as out:
        posteriors = (folder / "post.ark").read_bytes()
        for key, line in zip(keys, (folder / "post.scp").read_text().splitlines()):
            out.write(key.encode() + b" " + alignment_at(posteriors, int(line.split(":")[1])))
    programs = shlex.quote(str(bin_dir))
    return shlex.join([
        f"ark:{programs}/copy-feats scp:feats.scp ark:- | {programs}/apply-cmvn --norm-vars=true "
        "--utt2spk=ark:utt2spk scp:cmvn.scp ark:- ark:- |",
        f"ark:gunzip -c ali.gz | {programs}/ali-to-post ark:- ark:- |"])


def alignment_at(posteriors: bytes, offset: int) -> bytes:
    """Of a posterior from write_pool(), whose frames are a count, a label and a weight."""
    start = offset + len(b"\0B" + int32(0))
    frames, = struct.unpack_from("<i", posteriors, start - 4)
    return posteriors[offset:start] + b"".join(posteriors[at:at + 5]
                                               for at in range(start + 5, start + 15 * frames, 15))


def read_arrays(model: Path) -> list[Sequence[float]]:
    """A sample of each matrix and vector in a binary model.

    A batch norm's means and variances count as one array, since its means may be nearly 0.
    """
    arrays: list[list[float]] = []
    data, end, holds_means = model.read_bytes(), 0, False
    while found := ARRAY.search(data, end):
        if not holds_means:
            arrays.append([])
        holds_means = b"<BatchNorm>" in data[end:found.start()]
        size = math.prod(struct.unpack("<i", dim)[0] for dim in found.groups() if dim)
        end = found.end() + 4 * size
        arrays[-1] += array("f", data[found.end():end])[::size // 20_000 | 1]
    return list(arrays)


def write_model(work: Workload, folder: Path, bin_dir: Path) -> list[str]:
    """Writes init.nnet and any feature transform, and returns the trainer's flags for that."""
    source = work.proto
    if not isinstance(source, str):
        (folder / "proto").write_text("\n".join(["<NnetProto>", *source, "</NnetProto>\n"]))
        source = "proto"
    run(folder, bin_dir, f"nnet-initialize {source} init.nnet")
    if not work.splice:
        return []
    offsets = " ".join(map(str, range(-5, 6)))
    (folder / "splice.nnet").write_text(f"<Nnet>\n<Splice> 440 40\n[ {offsets} ]\n</Nnet>\n")
    return ["--feature-transform=splice.nnet"]


class Trial:
    """A workload whose model and data are written, ready to be trained."""

    def __init__(self, work: Workload, folder: Path, args: argparse.Namespace) -> None:
        self.folder, self.args = folder, args
        if args.lfmmi:
            work = with_lfmmi(work, args.lfmmi, folder)
        self.command = " ".join([work.command, f"--use-gpu={args.use_gpu}", args.flags,
                                 *write_model(work, folder, args.bin_dir)])
        self.pool = write_pool(folder, work, RAGGED if args.ragged else [work.length] * 40)
        (folder / "pool.scp").write_text("".join(f"spk{n:04d} feats.ark:{entry[1]}\n"
                                                 for n, entry in enumerate(self.pool)))
        # The utterances of a short run.
        self.few = 80 if args.use_gpu == "yes" or work.pdfs < 3000 else 4

    def train(self, count: int, flags: str = "") -> Run:
        folder, bin_dir = self.folder, self.args.bin_dir
        chosen = list(islice(cycle(self.pool), count))
        for name, column in ("feats", 1), ("post", 2):
            lines = (f"utt{n:08d} {name}.ark:{entry[column]}\n" for n, entry in enumerate(chosen))
            (folder / f"{name}.scp").write_text("".join(lines))
        tables = "scp:feats.scp scp:post.scp"
        if self.args.piped:
            tables = feed_as_recipes_do(folder, bin_dir, [f"utt{n:08d}" for n in range(count)])
        (folder / "out.nnet").unlink(missing_ok=True)
        seconds, log = run(folder, bin_dir, f"{self.command} {flags} {tables} init.nnet out.nnet")
        if "AvgLoss:" not in log or not (folder / "out.nnet").exists():
            raise SystemExit(f"{self.command} reported no loss or wrote no model")
        return Run(sum(entry[0] for entry in chosen), seconds, log)

    def update_error(self) -> float:
        """The largest relative gap between an array's change and its change on the plain path."""
        models = [read_arrays(self.folder / "init.nnet")]
        for flags in "", self.args.plain_flags:
            self.train(self.few, f"--randomize=false {flags}")
            models.append(read_arrays(self.folder / "out.nnet"))
        return max(math.dist(fast, plain)
                   / max(math.dist(first, plain), LEAST_CHANGE * math.hypot(*first), 1e-30)
                   for first, fast, plain in zip(*models, strict=True))

    def measure(self, guess: float = 0) -> dict[str, Any]:
        """A `guess` at the frames a second saves the runs that would find a long enough one."""
        args, count = self.args, self.few
        short = last = min((self.train(count) for _ in range(2)), key=lambda r: r.seconds)
        if guess:
            count += math.ceil(guess * args.seconds * count / short.frames)
            last = self.train(count)
        while (extra := last.seconds - short.seconds) < args.seconds:
            count = math.ceil(count * min(8, 1.3 * args.seconds / max(extra, 0.01)))
            last = self.train(count)
        runs = [last, *(self.train(count) for _ in range(args.repeats - 1))]
        speeds = sorted(round((r.frames - short.frames) / (r.seconds - short.seconds))
                        for r in runs)
        if args.logs:
            (args.logs / f"{self.folder.name}.log").write_text(last.log)
        return {"frames_per_s": statistics.median_low(speeds), "range": [speeds[0], speeds[-1]],
                "frames": last.frames, "short_run_s": round(short.seconds, 2),
                "avg_loss": re.findall(r"AvgLoss: (\S+)", last.log)[-1]}


def add_trial_arguments(parser: argparse.ArgumentParser) -> None:
    """What a Trial reads, apart from use_gpu."""
    parser.add_argument("bin_dir", type=lambda p: Path(p).resolve(),
                        help="the folder of the programs to time")
    parser.add_argument("--flags", default="",
                        help="more flags for the trainer, as in --flags=--profile=off")
    parser.add_argument("--seconds", type=float, default=3, help="least extra time to measure")
    parser.add_argument("--repeats", type=int, default=3, help="long runs to take the median of")
    parser.add_argument("--ragged", action="store_true",
                        help="utterances of 110 to 890 frames, not 500 or 600")
    targets = parser.add_mutually_exclusive_group()
    targets.add_argument("--piped", action="store_true",
                         help="compressed features and gzipped alignments, through pipes")
    targets.add_argument("--lfmmi", metavar="DENOMINATOR", help=LFMMI_HELP)
    parser.add_argument("--plain-flags", default="--fuse=false --precision=fp32",
                        help="the flags that select the plain path")
    parser.add_argument("--logs", type=Path, help="folder for each workload's log")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawTextHelpFormatter)
    add_trial_arguments(parser)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS))
    parser.add_argument("--use-gpu", default="yes")
    parser.add_argument("--verify", action="store_true",
                        help="compare a short training with the plain path's")
    args = parser.parse_intermixed_args()
    for name in args.workloads:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch, name)
            folder.mkdir()
            trial = Trial(workload_of(find(name)), folder, args)
            row = {"workload": name, **trial.measure()}
            if args.verify:
                row["update_error"] = round(trial.update_error(), 4)
            print(json.dumps(row), flush=True)


if __name__ == "__main__":
    main()
