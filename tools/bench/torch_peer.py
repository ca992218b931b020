#!/usr/bin/env python3
"""PyTorch's training speed on the reference workloads, tuned as an expert would tune it.

A step is forward, cross-entropy, backward and a plain SGD update on data that is already
on the device, so these figures leave out PyTorch's input pipeline and flatter it.
Prints one JSON line for each workload and mode.

    torch_peer.py [--device cuda|cpu] [--modes MODE...] [WORKLOAD...]
"""

import argparse
import json
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import nn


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


@dataclass
class Workload:
    build: Callable[[], nn.Module]
    shape: tuple[int, ...]  # frames x dim, or steps x streams x dim
    pdfs: int


WORKLOADS = {
    "swbd-dnn": Workload(lambda: dnn(440, *[2048] * 6, 9000), (256, 440), 9000),
    "small-dnn": Workload(lambda: dnn(440, *[512] * 4, 2000), (256, 440), 2000),
    "tiny-dnn": Workload(lambda: dnn(40, 50, 25, 10), (256, 40), 10),
    "lstmp-4": Workload(lambda: Recurrent(40, 800, 512, 2, False, 9000), (20, 4, 40), 9000),
    "lstmp-64": Workload(lambda: Recurrent(40, 800, 512, 2, False, 9000), (20, 64, 40), 9000),
    "blstm-40": Workload(lambda: Recurrent(50, 128, 0, 1, True, 10), (500, 40, 50), 10),
    "blstmp-40": Workload(lambda: Recurrent(40, 512, 256, 3, True, 3400), (500, 40, 40), 3400),
    "blstmp-10": Workload(lambda: Recurrent(40, 320, 200, 2, True, 2000), (500, 10, 40), 2000),
}
MODES = ["eager-tf32", "graph-tf32", "graph-bf16", "graph-fp16", "compiled-bf16"]
AUTOCAST = {"bf16": torch.bfloat16, "fp16": torch.float16}


def make_step(work: Workload, mode: str, device: str) -> Callable[[], None]:
    launch, precision = mode.split("-")
    if (device, precision) == ("cpu", "bf16") and not torch.ops.mkldnn._is_mkldnn_bf16_supported():
        raise RuntimeError("oneDNN has no bfloat16 here, and without it a turn takes many minutes")
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = precision != "fp32"
    net = work.build().to(device)
    x = torch.randn(work.shape, device=device)
    labels = torch.randint(work.pdfs, (x[..., 0].numel(),), device=device)
    sgd = torch.optim.SGD(net.parameters(), lr=1e-3, fused=True)

    def loss() -> torch.Tensor:
        with torch.autocast(device, AUTOCAST.get(precision), precision in AUTOCAST, False):
            return nn.functional.cross_entropy(net(x), labels)

    objective = torch.compile(loss) if launch == "compiled" else loss

    def step() -> None:
        sgd.zero_grad()
        objective().backward()
        sgd.step()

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
    args = parser.parse_args()
    if args.gemm:
        return time_products(args.device)
    for name in args.workloads:
        work = WORKLOADS[name]
        frames = torch.Size(work.shape[:-1]).numel()
        for mode in args.modes or (MODES if args.device == "cuda" else ["eager-fp32"]):
            if mode.startswith("compiled") and len(work.shape) == 3:
                continue  # torch.compile leaves nn.LSTM to cuDNN
            row: dict[str, object] = {"workload": name, "mode": mode}
            try:
                seconds = seconds_per_step(make_step(work, mode, args.device), args.device)
                row |= {"us_per_step": round(seconds * 1e6, 1),
                        "frames_per_s": round(frames / seconds)}
            except RuntimeError as error:
                row["error"] = str(error)[:200]
            print(json.dumps(row), flush=True)


if __name__ == "__main__":
    main()
