#!/usr/bin/env python3
"""The TDNN-F workloads on a CPU: our trainer beside Kaldi's nnet3-train, on the same network.

Each trains on one batch and then on three; the extra frames over the extra time give the speed.
Kaldi's examples are made beforehand. It uses plain SGD, its cheapest update, and we use AdamW.
With --chain both train by LF-MMI, and Kaldi's trainer is nnet3-chain-train.

    nnet3_peer.py BIN_DIR KALDI_BIN_DIR [--threads N] [--chain DIR] [WORKLOAD...]
"""

import argparse
import json
import os
import random
import re
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from cli_bench import run, tdnnf, with_lfmmi
from lfmmi_data import Phone, numerator
from networks import CHUNK, Tdnnf, find

PHONE = 10  # frames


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


def kaldi_config(network: Tdnnf, is_chain: bool) -> str:
    dim, bottleneck, prefinal = network.width, network.bottleneck, network.prefinal
    config = Config()
    config.tdnn(40, dim, "-1,0,1")
    config.relu_and_norm(dim)
    for stride in [1, 1, 1, 0] + [3] * network.late_layers:
        bypass = config.last
        config.tdnn(dim, bottleneck, f"{-stride},0" if stride else "0")
        config.tdnn(bottleneck, dim, f"0,{stride}" if stride else "0")
        config.add("NoOp", f"dim={dim}", f"Sum(Scale(0.66, {bypass}), {config.relu_and_norm(dim)})")
    trunk = config.tdnn(dim, prefinal)
    heads = []
    for has_softmax in not is_chain, True:
        config.tdnn(prefinal, dim, source=trunk)
        config.relu_and_norm(dim)
        config.tdnn(dim, prefinal)
        config.add("BatchNorm", f"dim={prefinal}")
        config.tdnn(prefinal, network.pdfs)
        heads.append(config.add("LogSoftmax", f"dim={network.pdfs}") if has_softmax
                     else config.last)
    # nnet3-train's examples have one output, so the heads stand side by side in it.
    outputs = ({"output": heads[0], "output-xent": heads[1]} if is_chain
               else {"output": f"Append({', '.join(heads)})"})
    return "\n".join([*config.lines, *(f"output-node name={name} input={source}"
                                       for name, source in outputs.items()), ""])


def write_chunks(folder: Path, count: int, pdfs: int, phones: list[Phone] | None) -> None:
    """The features, our targets, and Kaldi's: posteriors, or phones with their lengths."""
    rng = random.Random(1)
    rows = "\n".join(" ".join(f"{rng.gauss(0, 1):.2f}" for _ in range(40)) for _ in range(CHUNK))
    with (open(folder / "feats", "w") as feats, open(folder / "ours", "w") as ours,
          open(folder / "kaldi", "w") as kaldi):
        for n in range(count):
            key = f"u{n:05}"
            labels = [c for c in rng.choices(range(pdfs), k=CHUNK // PHONE) for _ in range(PHONE)]
            print(f"{key} [\n{rows} ]", file=feats)
            print(key, *(numerator(labels, phones) if phones else labels), file=ours)
            if phones:  # any language has 20 phones
                print(key, " ; ".join(f"{1 + c % 20} {PHONE}" for c in labels[::PHONE]), file=kaldi)
            else:
                print(key, *(f"[ {c} 1 {pdfs + c} 0.1 ]" for c in labels[::3]), file=kaldi)


def kaldi_commands(chain: Path | None, pdfs: int, context: int, chunks: int) -> list[str]:
    """The last one trains."""
    shape = (f"--num-frames={CHUNK} --left-context={context} --right-context={context} "
             "--frame-subsampling-factor=3")
    merge = f"merge-egs --minibatch-size={chunks} ark:single ark:egs"
    if not chain:
        return [f"nnet3-get-egs --num-pdfs={2 * pdfs} {shape} ark:feats ark:kaldi ark:single",
                f"nnet3-{merge}", "nnet3-train --use-gpu=no init.raw ark:egs out.raw"]
    return ["chain-get-supervision --frame-subsampling-factor=3 --left-tolerance=5 "
            "--right-tolerance=5 chain/tree chain/final.mdl ark:kaldi ark:supervision",
            f"nnet3-chain-get-egs {shape} ark:feats ark:supervision ark:single",
            f"nnet3-chain-{merge}",
            "nnet3-chain-train --use-gpu=no --xent-regularize=0.1 --leaky-hmm-coefficient=0.1 "
            "init.raw den.fst ark:egs out.raw"]


def measure(name: str, folder: Path, args: argparse.Namespace) -> dict[str, object]:
    network = find(name)
    if not isinstance(network, Tdnnf):
        raise SystemExit(f"{name} is no TDNN-F")
    work, chunks = tdnnf(network), network.chunks
    is_chain = args.chain is not None
    if is_chain:
        (folder / "chain").symlink_to(args.chain.resolve())
        run(folder, args.kaldi, "copy-transition-model --binary=false chain/final.mdl hmms")
        tuples = re.findall(r"^\d+ \d+ (\d+) (\d+) *$", (folder / "hmms").read_text(), re.MULTILINE)
        network = replace(network, pdfs=1 + max(int(pdf) for pair in tuples for pdf in pair))
        work = with_lfmmi(tdnnf(network), str(args.chain / "den.fst"), folder)
    (folder / "config").write_text(kaldi_config(network, is_chain))
    run(folder, args.kaldi, "nnet3-init config init.raw")
    run(folder, args.bin_dir, f"nnet-initialize {work.proto} init.nnet")
    commands = kaldi_commands(args.chain, work.pdfs, network.context, chunks)

    def ours() -> float:
        return run(folder, args.bin_dir, f"{work.command} --use-gpu=no --precision=fp32 "
                   "ark:feats ark:ours init.nnet out.nnet")[0]

    def kaldi() -> float:
        return [run(folder, args.kaldi, command)[0] for command in commands][-1]

    def speed(train: Callable[[], float]) -> int:
        seconds = []
        for batches in 1, 3:
            write_chunks(folder, batches * chunks, work.pdfs, work.phones)
            seconds.append(min(train() for _ in range(args.repeats)))
        return round(2 * chunks * CHUNK / (seconds[1] - seconds[0]))

    return {"workload": name, "ours": speed(ours), commands[-1].split()[0]: speed(kaldi)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("bin_dir", type=lambda p: Path(p).resolve())
    parser.add_argument("kaldi", type=lambda p: Path(p).resolve())
    parser.add_argument("workloads", nargs="*", default=["tdnnf-small", "tdnnf-large"])
    parser.add_argument("--threads", default="2", help="for both")
    parser.add_argument("--chain", type=Path, metavar="DIR",
                        help="has the tree, final.mdl and den.fst of a Kaldi chain model")
    parser.add_argument("--repeats", type=int, default=2, help="runs to take the fastest of")
    args = parser.parse_intermixed_args()
    os.environ.update(OMP_NUM_THREADS=args.threads, OPENBLAS_NUM_THREADS=args.threads)
    for name in args.workloads:
        with tempfile.TemporaryDirectory() as folder:
            print(json.dumps(measure(name, Path(folder), args)), flush=True)


if __name__ == "__main__":
    main()
