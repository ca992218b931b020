#!/usr/bin/env python3
"""The TDNN-F workloads on a CPU: our trainer beside Kaldi's nnet3-train, on the same network.

Each trains on one batch and then on three; the extra frames over the extra time give the speed.
Kaldi's examples are made beforehand. It uses plain SGD, its cheapest update, and we use AdamW.

    nnet3_peer.py BIN_DIR KALDI_BIN_DIR [--threads N] [WORKLOAD...]
"""

import argparse
import json
import os
import random
import tempfile
from collections.abc import Callable
from pathlib import Path

from cli_bench import WORKLOADS, run

CHUNK = 150
SIZES = {"tdnnf-small": (768, 96, 8, 192, 128), "tdnnf-large": (1536, 160, 12, 256, 64)}


class Config:
    """The lines for nnet3-init. Each node reads the last unless it is told otherwise."""

    def __init__(self) -> None:
        self.lines = ["input-node name=input dim=40"]
        self.last = "input"

    def add(self, kind: str, options: str, source: str = "") -> str:
        name = f"n{len(self.lines)}"
        self.lines += [f"component name={name} type={kind}Component {options}",
                       f"component-node name={name} component={name} input={source or self.last}"]
        self.last = name
        return name

    def tdnn(self, inputs: int, outputs: int, offsets: str = "0", source: str = "") -> str:
        """One that narrows is a bottleneck."""
        return self.add("Tdnn", f"input-dim={inputs} output-dim={outputs} time-offsets={offsets} "
                        "use-natural-gradient=false "
                        + "use-bias=false orthonormal-constraint=-1" * (outputs < inputs), source)

    def relu_and_norm(self, dim: int) -> str:
        self.add("RectifiedLinear", f"dim={dim}")
        return self.add("BatchNorm", f"dim={dim}")


def kaldi_config(dim: int, bottleneck: int, late_layers: int, prefinal: int, pdfs: int) -> str:
    config = Config()
    config.tdnn(40, dim, "-1,0,1")
    config.relu_and_norm(dim)
    for stride in [1, 1, 1, 0] + [3] * late_layers:
        bypass = config.last
        config.tdnn(dim, bottleneck, f"{-stride},0" if stride else "0")
        config.tdnn(bottleneck, dim, f"0,{stride}" if stride else "0")
        config.add("NoOp", f"dim={dim}", f"Sum(Scale(0.66, {bypass}), {config.relu_and_norm(dim)})")
    trunk = config.tdnn(dim, prefinal)
    heads = []
    for _ in range(2):
        config.tdnn(prefinal, dim, source=trunk)
        config.relu_and_norm(dim)
        config.tdnn(dim, prefinal)
        config.add("BatchNorm", f"dim={prefinal}")
        config.tdnn(prefinal, pdfs)
        heads.append(config.add("LogSoftmax", f"dim={pdfs}"))
    # Kaldi's examples have one output, so the heads stand side by side in it.
    return "\n".join([*config.lines, f"output-node name=output input=Append({', '.join(heads)})\n"])


def write_chunks(folder: Path, count: int, pdfs: int) -> None:
    rng = random.Random(1)
    rows = "\n".join(" ".join(f"{rng.gauss(0, 1):.2f}" for _ in range(40)) for _ in range(CHUNK))
    with (open(folder / "feats", "w") as feats, open(folder / "ali", "w") as ali,
          open(folder / "post", "w") as post):
        for n in range(count):
            labels = rng.choices(range(pdfs), k=CHUNK)
            print(f"u{n:05} [\n{rows} ]", file=feats)
            print(f"u{n:05}", *labels, file=ali)
            print(f"u{n:05}", *(f"[ {c} 1 {pdfs + c} 0.1 ]" for c in labels[::3]), file=post)


def measure(name: str, folder: Path, args: argparse.Namespace) -> dict[str, object]:
    work = WORKLOADS[name]
    dim, bottleneck, late_layers, prefinal, chunks = SIZES[name]
    context = 4 + 3 * late_layers
    (folder / "config").write_text(kaldi_config(dim, bottleneck, late_layers, prefinal, work.pdfs))
    run(folder, args.kaldi, "nnet3-init config init.raw")
    run(folder, args.bin_dir, f"nnet-initialize {work.proto} init.nnet")

    def ours() -> float:
        return run(folder, args.bin_dir, f"{work.command} --use-gpu=no --precision=fp32 "
                   "ark:feats ark:ali init.nnet out.nnet")[0]

    def kaldi() -> float:
        run(folder, args.kaldi, f"nnet3-get-egs --num-pdfs={2 * work.pdfs} --num-frames={CHUNK} "
            f"--left-context={context} --right-context={context} --frame-subsampling-factor=3 "
            "ark:feats ark:post ark:single")
        run(folder, args.kaldi, f"nnet3-merge-egs --minibatch-size={chunks} ark:single ark:egs")
        return run(folder, args.kaldi, "nnet3-train --use-gpu=no init.raw ark:egs out.raw")[0]

    def speed(train: Callable[[], float]) -> int:
        seconds = []
        for batches in 1, 3:
            write_chunks(folder, batches * chunks, work.pdfs)
            seconds.append(min(train() for _ in range(args.repeats)))
        return round(2 * chunks * CHUNK / (seconds[1] - seconds[0]))

    return {"workload": name, "ours": speed(ours), "nnet3-train": speed(kaldi)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("bin_dir", type=lambda p: Path(p).resolve())
    parser.add_argument("kaldi", type=lambda p: Path(p).resolve())
    parser.add_argument("workloads", nargs="*", default=list(SIZES))
    parser.add_argument("--threads", default="2", help="for both")
    parser.add_argument("--repeats", type=int, default=2, help="runs to take the fastest of")
    args = parser.parse_intermixed_args()
    os.environ.update(OMP_NUM_THREADS=args.threads, OPENBLAS_NUM_THREADS=args.threads)
    for name in args.workloads:
        with tempfile.TemporaryDirectory() as folder:
            print(json.dumps(measure(name, Path(folder), args)), flush=True)


if __name__ == "__main__":
    main()
