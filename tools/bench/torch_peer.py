#!/usr/bin/env python3
"""PyTorch's training speed on the reference workloads, tuned as an expert would tune it.

A step is forward, cross-entropy, backward and a plain SGD update on data that is already
on the device, so these figures leave out PyTorch's input pipeline and flatter it.
Prints one JSON line for each workload and mode.

    torch_peer.py [--device cuda|cpu] [--modes MODE...] [WORKLOAD...]
"""

import argparse
import json
import math
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import nn

from torch_tdnnf import CHUNK, SUBSAMPLING, Tdnnf, context


class Recurrent(nn.Module):
    def __init__(self, dim: int, cell: int, proj: int, layers: int, both: bool, pdfs: int):
        super().__init__()
        self.lstm = nn.LSTM(dim, cell, layers, proj_size=proj, bidirectional=both)
        self.output = nn.Linear((proj or cell) * (2 if both else 1), pdfs)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.output(self.lstm(x)[0].flatten(0, 1))


def dnn(*dims: int) -> nn.Module:
    layers: list[nn.Module] = []
    for a, b in zip(dims, dims[1:]):
        layers += [nn.Linear(a, b), nn.Sigmoid()]
    return nn.Sequential(*layers[:-1])


def normalised_dnn(*dims: int) -> nn.Module:
    layers: list[nn.Module] = []
    for a, b in zip(dims[:-2], dims[1:]):
        layers += [nn.Linear(a, b), nn.ReLU(), nn.LayerNorm(b), nn.Dropout(0.2)]
    return nn.Sequential(*layers, nn.Linear(*dims[-2:]))


@dataclass
class Workload:
    build: Callable[[], nn.Module]
    shape: tuple[int, ...]  # frames x dim, or steps x streams x dim
    pdfs: int
    uses_adamw: bool = False
    context: int = 0  # frames on each side of a TDNN's chunk

    @property
    def scored(self) -> slice:
        """The steps that have a label."""
        if not self.context:
            return slice(None)
        return slice(self.context, self.context + CHUNK, SUBSAMPLING)

    @property
    def frames(self) -> int:
        return CHUNK * self.shape[1] if self.context else math.prod(self.shape[:-1])

    def optimizer(self, net: nn.Module, device: str) -> torch.optim.Optimizer:
        if self.uses_adamw:
            return torch.optim.AdamW(net.parameters(), fused=True, capturable=device == "cuda")
        return torch.optim.SGD(net.parameters(), lr=1e-3, fused=True)


def tdnnf(dim: int, bottleneck: int, late_layers: int, prefinal: int, pdfs: int,
          chunks: int) -> Workload:
    frames = CHUNK - SUBSAMPLING + 1 + 2 * context(late_layers)
    return Workload(partial(Tdnnf, dim, bottleneck, late_layers, prefinal, pdfs),
                    (frames, chunks, 40), pdfs, uses_adamw=True, context=context(late_layers))


WORKLOADS = {
    "swbd-dnn": Workload(lambda: dnn(440, *[2048] * 6, 9000), (256, 440), 9000),
    "small-dnn": Workload(lambda: dnn(440, *[512] * 4, 2000), (256, 440), 2000),
    "tiny-dnn": Workload(lambda: dnn(40, 50, 25, 10), (256, 40), 10),
    "lstmp-4": Workload(lambda: Recurrent(40, 800, 512, 2, False, 9000), (20, 4, 40), 9000),
    "lstmp-64": Workload(lambda: Recurrent(40, 800, 512, 2, False, 9000), (20, 64, 40), 9000),
    "blstm-40": Workload(lambda: Recurrent(50, 128, 0, 1, True, 10), (500, 40, 50), 10),
    "blstmp-40": Workload(lambda: Recurrent(40, 512, 256, 3, True, 3400), (500, 40, 40), 3400),
    "blstmp-10": Workload(lambda: Recurrent(40, 320, 200, 2, True, 2000), (500, 10, 40), 2000),
    "adamw-dnn": Workload(lambda: normalised_dnn(440, *[1024] * 4, 2000), (512, 440), 2000, True),
    "tdnnf-small": tdnnf(768, 96, 8, 192, 2336, chunks=128),
    "tdnnf-large": tdnnf(1536, 160, 12, 256, 6024, chunks=64),
}
MODES = ["eager-tf32", "graph-tf32", "graph-bf16", "graph-fp16", "compiled-bf16"]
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
    torch.backends.cuda.matmul.allow_tf32 = False
    moves = []
    for precision in "bf16", "fp32":
        torch.manual_seed(1)
        net = work.build().to(device)
        first = [weights.detach().clone() for weights in net.parameters()]
        optimizer = work.optimizer(net, device)
        means = 0.7 * torch.randn(100, work.shape[-1], device=device)
        for _ in range(steps):
            runs = torch.randint(100, (work.shape[0] // 10 + 1, *work.shape[1:-1]), device=device)
            classes = runs.repeat_interleave(10, 0)[:work.shape[0]]
            x = means[classes] + 0.7 * torch.randn(work.shape, device=device)
            optimizer.zero_grad()
            loss_of(net, x, classes[work.scored].flatten(), precision).backward()
            optimizer.step()
        moves.append([now.detach() - then for now, then in zip(net.parameters(), first)])
    return max(float((fast - plain).norm() / plain.norm()) for fast, plain in zip(*moves))


def make_step(work: Workload, mode: str, device: str) -> Callable[[], None]:
    launch, precision = mode.split("-")
    if (device, precision) == ("cpu", "bf16") and not torch.ops.mkldnn._is_mkldnn_bf16_supported():
        raise RuntimeError("oneDNN has no bfloat16 here, and without it a turn takes many minutes")
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = precision != "fp32"
    net = work.build().to(device)
    x = torch.randn(work.shape, device=device)
    labels = torch.randint(work.pdfs, (x[work.scored][..., 0].numel(),), device=device)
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


def seconds_per_step(step: Callable[[], object], device: str) -> float:
    def timed(count: int) -> float:
        start = time.perf_counter()
        for _ in range(count):
            step()
        if device == "cuda":
            torch.cuda.synchronize()
        return (time.perf_counter() - start) / count

    timed(3)
    count = max(2, int(0.25 / timed(3)))
    return statistics.median(timed(count) for _ in range(5))


def time_products(device: str) -> None:
    """Large fp32 products, which show what the processor can do at best."""
    torch.backends.cuda.matmul.allow_tf32 = False
    for size in 1024, 2048, 4096:
        a, b, c = torch.randn(3, size, size, device=device)
        seconds = seconds_per_step(partial(c.addmm_, a, b, beta=0), device)
        print(json.dumps({"size": size, "flops_per_s": round(2 * size**3 / seconds)}), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS))
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--modes", nargs="+")
    parser.add_argument("--gemm", action="store_true", help="time large products instead")
    parser.add_argument("--update-error", type=int, metavar="STEPS",
                        help="compare so many steps in bf16 with those in fp32 instead")
    args = parser.parse_args()
    if args.gemm:
        return time_products(args.device)
    for name in args.workloads:
        work = WORKLOADS[name]
        if args.update_error:
            error = update_error(work, args.update_error, args.device)
            print(json.dumps({"workload": name, "update_error": round(error, 4)}), flush=True)
            continue
        for mode in args.modes or (MODES if args.device == "cuda" else ["eager-fp32"]):
            if mode.startswith("compiled") and len(work.shape) == 3 and not work.context:
                continue  # torch.compile leaves nn.LSTM to cuDNN
            row: dict[str, object] = {"workload": name, "mode": mode}
            try:
                seconds = seconds_per_step(make_step(work, mode, args.device), args.device)
                row |= {"us_per_step": round(seconds * 1e6, 1),
                        "frames_per_s": round(work.frames / seconds)}
            except RuntimeError as failure:
                row["error"] = str(failure)[:200]
            print(json.dumps(row), flush=True)


if __name__ == "__main__":
    main()
