#!/usr/bin/env python3
"""PyTorch's training speed on the reference workloads, tuned as an expert would tune it.

A step is forward, cross-entropy, backward and an SGD or AdamW update on data that is already
on the device, so these figures leave out PyTorch's input pipeline and flatter it.
Prints one JSON line for each workload and mode.

    torch_peer.py [--device cuda|cpu] [--modes MODE...] [WORKLOAD...]
"""

import argparse
import json
import math
import statistics
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from torch import nn

from networks import CHUNK, FEATURES, NETWORKS, SUBSAMPLING, Dnn, Lstm, Network, Tdnnf, find
from torch_tdnnf import Factored

Step = Callable[[], object]


class Recurrent(nn.Module):
    def __init__(self, network: Lstm):
        super().__init__()
        # PyTorch refuses a projection as wide as the cells, and so does less work.
        projection = network.projection if network.projection < network.cells else 0
        self.lstm = nn.LSTM(network.dim, network.cells, network.layers, proj_size=projection,
                            bidirectional=network.is_bidirectional)
        self.output = nn.Linear(network.output_dim, network.pdfs)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.output(self.lstm(x)[0].flatten(0, 1))


def dnn(network: Dnn) -> nn.Module:
    dims = network.dim, *network.widths
    layers: list[nn.Module] = []
    for a, b in zip(dims, dims[1:]):
        layers += [nn.Linear(a, b), nn.Sigmoid() if network.units == "sigmoid" else nn.ReLU()]
        if network.units == "normalised":
            layers += [nn.LayerNorm(b), nn.Dropout(0.2)]
    return nn.Sequential(*layers, nn.Linear(dims[-1], network.pdfs))


@dataclass
class Workload:
    network: Network
    build: Callable[[], nn.Module]
    shape: tuple[int, ...]  # frames x dim, or steps x streams x dim
    frames: int  # that a step counts for
    labels: int

    def scored(self, steps: torch.Tensor) -> torch.Tensor:
        """Those that have a label."""
        if not isinstance(self.network, Tdnnf):
            return steps
        return steps[self.network.context:self.network.context + CHUNK:SUBSAMPLING]

    def optimizer(self, net: nn.Module, device: str) -> torch.optim.Optimizer:
        rate = self.network.rate
        if self.network.uses_adamw:
            return torch.optim.AdamW(net.parameters(), rate, fused=True,
                                     capturable=device == "cuda")
        # PyTorch's loss is a mean, and ours a sum.
        return torch.optim.SGD(net.parameters(), rate * self.labels, fused=True)

    def has_mode(self, mode: str) -> bool:
        """torch.compile leaves nn.LSTM to cuDNN."""
        return not (mode.startswith("compiled") and isinstance(self.network, Lstm))


def workload_of(network: Network) -> Workload:
    if isinstance(network, Dnn):
        return Workload(network, partial(dnn, network), (network.batch, network.dim),
                        network.batch, network.batch)
    if isinstance(network, Lstm):
        frames = network.steps * network.streams
        return Workload(network, partial(Recurrent, network),
                        (network.steps, network.streams, network.dim), frames, frames)
    build = partial(Factored, network.width, network.bottleneck, network.late_layers,
                    network.prefinal, network.pdfs)
    steps, frames = CHUNK - SUBSAMPLING + 1 + 2 * network.context, CHUNK * network.chunks
    return Workload(network, build, (steps, network.chunks, FEATURES), frames,
                    frames // SUBSAMPLING)


MODES = ["compiled-bf16", "graph-fp16", "graph-bf16", "graph-tf32", "eager-tf32"]
AUTOCAST = {"bf16": torch.bfloat16, "fp16": torch.float16}


def loss_of(net: nn.Module, x: torch.Tensor, labels: torch.Tensor, precision: str) -> torch.Tensor:
    with torch.autocast(x.device.type, AUTOCAST.get(precision), precision in AUTOCAST, False):
        output = net(x)
        if not isinstance(output, list):
            return nn.functional.cross_entropy(output, labels)
        first, second = (nn.functional.cross_entropy(head, labels) for head in output)
        return first + 0.1 * second


def update_error(work: Workload, steps: int, device: str) -> float:
    """What cli_bench.py's --verify measures, for bf16 against fp32, on data of the same kind."""
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    count = min(work.network.pdfs, 100)
    moves = []
    for precision in "bf16", "fp32":
        torch.manual_seed(1)
        net = work.build().to(device)
        first = [weights.detach().clone() for weights in net.parameters()]
        optimizer = work.optimizer(net, device)
        means = 0.7 * torch.randn(count, work.shape[-1], device=device)
        for _ in range(steps):
            runs = torch.randint(count, (work.shape[0] // 10 + 1, *work.shape[1:-1]), device=device)
            classes = runs.repeat_interleave(10, 0)[:work.shape[0]]
            x = means[classes] + 0.7 * torch.randn(work.shape, device=device)
            optimizer.zero_grad()
            loss_of(net, x, work.scored(classes).flatten(), precision).backward()
            optimizer.step()
        moves.append([now.detach() - then for now, then in zip(net.parameters(), first)])
    return max(float((fast - plain).norm() / plain.norm()) for fast, plain in zip(*moves))


def make_step(work: Workload, mode: str, device: str) -> Step:
    launch, precision = mode.split("-")
    if (device, precision) == ("cpu", "bf16") and not torch.ops.mkldnn._is_mkldnn_bf16_supported():
        raise RuntimeError("oneDNN has no bfloat16 here, and without it a turn takes many minutes")
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = precision != "fp32"
    with torch.device(device):
        net = work.build().to(device)  # which also joins an LSTM's weights, as cuDNN wants them
        x = torch.randn(work.shape)
        labels = torch.randint(work.network.pdfs, (work.labels,))
    optimizer = work.optimizer(net, device)

    def loss() -> torch.Tensor:
        return loss_of(net, x, labels, precision)

    objective = torch.compile(loss) if launch == "compiled" else loss

    def step() -> None:
        optimizer.zero_grad()
        objective().backward()
        optimizer.step()

    if launch == "eager":
        return step
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(3):
            step()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()

    def replay(keep: object = step) -> None:  # `keep` holds the tensors that the graph reads
        graph.replay()

    return replay


def seconds_per_step(step: Step, device: str, to_beat: float = math.inf) -> float:
    """The median of five tries; but a step that is far from `to_beat` gets no more than one."""
    def timed(count: int) -> float:
        start = time.perf_counter()
        for _ in range(count):
            step()
        if device == "cuda":
            torch.cuda.synchronize()
        return (time.perf_counter() - start) / count

    timed(3)
    count = max(2, int(0.25 / timed(3)))
    first = timed(count)
    if first > 1.2 * to_beat:
        return first
    return statistics.median([first, *(timed(count) for _ in range(4))])


class Contestant:
    """One workload in several modes. The slow preparation comes apart from the timing."""

    def __init__(self, name: str, modes: list[str], device: str) -> None:
        self.name, self.device = name, device
        self.work = workload_of(find(name))
        self.modes = list(filter(self.work.has_mode, modes))
        self.compiled: dict[str, Step] = {}

    def prepare(self) -> None:
        """Compiles, or for an LSTM loads cuDNN."""
        if isinstance(self.work.network, Lstm):
            small = replace(self.work.network, layers=1, streams=1, steps=2)
            make_step(workload_of(small), "eager-fp32", self.device)()
        for mode in self.modes:
            if mode.startswith("compiled"):
                with suppress(RuntimeError):  # time() will meet it again, and report it
                    self.compiled[mode] = make_step(self.work, mode, self.device)

    def time(self, mode: str, to_beat: float = math.inf) -> dict[str, Any]:
        row = {"workload": self.name, "mode": mode}
        try:
            step = self.compiled.pop(mode, None) or make_step(self.work, mode, self.device)
            seconds = seconds_per_step(step, self.device, to_beat)
        except RuntimeError as failure:
            return row | {"error": str(failure)[:200]}
        return row | {"us_per_step": round(seconds * 1e6, 1),
                      "frames_per_s": round(self.work.frames / seconds)}

    def race(self) -> list[dict[str, Any]]:
        """Times every mode, but with care only those that may be the fastest."""
        rows: list[dict[str, Any]] = []
        for mode in self.modes:
            best_us = min((row.get("us_per_step", math.inf) for row in rows), default=math.inf)
            rows.append(self.time(mode, best_us / 1e6))
        return rows

    def serve(self) -> None:
        """Answers each request on standard input with a line of JSON; see runners.Peer."""
        requests: dict[str, Callable[..., object]] = {
            "prepare": self.prepare, "race": self.race,
            "update-error": lambda steps: update_error(self.work, steps, self.device)}
        for line in sys.stdin:
            name, *arguments = json.loads(line)
            answer = requests[name](*arguments)
            torch.cuda.empty_cache()  # other processes wait beside this one
            print(json.dumps({"answer": answer}), flush=True)


def time_products(device: str) -> None:
    """Large fp32 products, which show what the processor can do at best."""
    torch.backends.cuda.matmul.allow_tf32 = False
    for size in 1024, 2048, 4096:
        a, b, c = torch.randn(3, size, size, device=device)
        seconds = seconds_per_step(partial(c.addmm_, a, b, beta=0), device)
        print(json.dumps({"size": size, "flops_per_s": round(2 * size**3 / seconds)}), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(NETWORKS))
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--modes", nargs="+")
    parser.add_argument("--gemm", action="store_true", help="time large products instead")
    parser.add_argument("--update-error", type=int, metavar="STEPS",
                        help="compare so many steps in bf16 with those in fp32 instead")
    parser.add_argument("--serve", action="store_true", help="take compare.py's requests instead")
    args = parser.parse_args()
    if args.gemm:
        return time_products(args.device)
    modes = args.modes or (MODES if args.device == "cuda" else ["eager-fp32"])
    for name in args.workloads:
        contestant = Contestant(name, modes, args.device)
        if args.serve:
            contestant.serve()
        elif args.update_error:
            error = update_error(contestant.work, args.update_error, args.device)
            print(json.dumps({"workload": name, "update_error": round(error, 4)}), flush=True)
        else:
            for mode in contestant.modes:
                print(json.dumps(contestant.time(mode)), flush=True)


if __name__ == "__main__":
    main()
