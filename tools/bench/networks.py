"""The networks of the benchmarks, with their batches and optimisers.

Each is described here alone. cli_bench.py makes a prototype and a command line of it, and
torch_peer.py a module. A learning rate is ours: SGD's applies to the gradient's sum over a batch.
"""

import math
import random
import re
from dataclasses import dataclass
from typing import Literal

FEATURES = 40
SPLICED = 11 * FEATURES
UTTERANCE = 500  # frames
CHUNK = 150  # frames of a TDNN's chunk
SUBSAMPLING = 3
SWEEP_SIZE = 20


@dataclass(frozen=True, kw_only=True)
class Training:
    rate: float
    uses_adamw: bool = False

    def optimizer_name(self) -> str:
        return "AdamW" if self.uses_adamw else "SGD"


@dataclass(frozen=True)
class Dnn(Training):
    dim: int
    widths: tuple[int, ...]
    pdfs: int
    batch: int  # frames
    units: Literal["sigmoid", "relu", "normalised"] = "sigmoid"  # ReLU, LayerNorm and dropout

    def __str__(self) -> str:
        widths = (f"{len(self.widths)} x {self.widths[0]}" if len(set(self.widths)) == 1
                  else ", ".join(map(str, self.widths)))
        units = "ReLU and LayerNorm" if self.units == "normalised" else self.units
        return f"{widths} {units}, {self.pdfs}; {self.batch}; {self.optimizer_name()}"

    def count_steps(self, utterances: int) -> int:
        return math.ceil(utterances * UTTERANCE / self.batch)


@dataclass(frozen=True)
class Lstm(Training):
    layers: int
    cells: int  # in each direction
    projection: int  # 0 for a plain layer
    pdfs: int
    streams: int
    steps: int = 20  # a bidirectional network takes whole utterances
    is_bidirectional: bool = False
    dim: int = FEATURES

    def __str__(self) -> str:
        kind = "BLSTM" if self.is_bidirectional else "LSTM"
        sizes = f"{self.cells}/{self.projection}" if self.projection else self.cells
        return (f"{self.layers} x {kind} {sizes}, {self.pdfs}; {self.streams} x {self.steps}; "
                + self.optimizer_name())

    @property
    def output_dim(self) -> int:
        return (self.projection or self.cells) * (2 if self.is_bidirectional else 1)

    def count_steps(self, utterances: int) -> int:
        return math.ceil(utterances / self.streams) * (UTTERANCE // self.steps)


@dataclass(frozen=True)
class Tdnnf(Training):
    """Three layers at the full frame rate, one without context, the late ones, and two heads."""

    width: int
    bottleneck: int
    late_layers: int
    prefinal: int
    pdfs: int
    chunks: int

    CHUNKS_IN_UTTERANCE = 4

    def __str__(self) -> str:
        return (f"{4 + self.late_layers} x TDNN-F {self.width}/{self.bottleneck}, 2 x {self.pdfs}; "
                f"{self.chunks} x {CHUNK}; {self.optimizer_name()}")

    @property
    def context(self) -> int:
        """Frames on each side."""
        return 4 + SUBSAMPLING * self.late_layers

    def count_steps(self, utterances: int) -> int:
        return math.ceil(utterances * self.CHUNKS_IN_UTTERANCE / self.chunks)


Network = Dnn | Lstm | Tdnnf


def blstm(layers: int, cells: int, projection: int, pdfs: int, streams: int, dim: int = FEATURES,
          rate: float = 1e-6, uses_adamw: bool = False) -> Lstm:
    return Lstm(layers, cells, projection, pdfs, streams, UTTERANCE, True, dim, rate=rate,
                uses_adamw=uses_adamw)


NETWORKS: dict[str, Network] = {
    "swbd-dnn": Dnn(SPLICED, (2048,) * 6, 9000, 256, rate=1e-4),
    "small-dnn": Dnn(SPLICED, (512,) * 4, 2000, 256, rate=1e-4),
    "tiny-dnn": Dnn(FEATURES, (50, 25), 10, 256, rate=1e-4),
    "lstmp-4": Lstm(2, 800, 512, 9000, streams=4, rate=1e-5),
    "lstmp-64": Lstm(2, 800, 512, 9000, streams=64, rate=1e-5),
    "lstmp-2048": Lstm(3, 2048, 640, 4096, streams=32, rate=1e-5),
    "blstm-40": blstm(1, 128, 128, 10, streams=40, dim=50),
    "blstmp-40": blstm(3, 512, 256, 3400, streams=40),
    "blstmp-10": blstm(2, 320, 200, 2000, streams=10),
    "blstm-1024": blstm(6, 1024, 0, 12001, streams=20),
    "adamw-dnn": Dnn(SPLICED, (1024,) * 4, 2000, 512, "normalised", rate=1e-3, uses_adamw=True),
    "tdnnf-small": Tdnnf(768, 96, 8, 192, 2336, chunks=128, rate=1e-3, uses_adamw=True),
    "tdnnf-large": Tdnnf(1536, 160, 12, 256, 6024, chunks=64, rate=1e-3, uses_adamw=True),
}


def is_sensitive(network: Network) -> bool:
    """Whether rounding alone moves its weights far, as it does with ReLUs or AdamW."""
    return (network.uses_adamw or isinstance(network, Tdnnf)
            or isinstance(network, Dnn) and network.units != "sigmoid")


def draw(seed: int, index: int, shrinkage: int) -> Network:
    """A network of a sweep. The four kinds take turns; see docs/reference/benchmarks.md."""
    rng = random.Random(f"{seed} {index}")

    def size(least: float, most: float, unit: int = 1) -> int:
        units = round(least * math.pow(most / least, rng.random()) / unit)
        return max(units * unit // shrinkage, 2)

    def width(least: float, most: float) -> int:
        return size(least, most, rng.choice([1, 10, 32]))

    def projection(cells: int) -> int:
        return width(cells * shrinkage / 4, cells * shrinkage * 2 / 3) if rng.random() < 0.6 else 0

    def rate(under_sgd: float) -> float:
        return 3e-4 if uses_adamw else under_sgd

    uses_adamw = rng.random() < 0.5
    pdfs = size(500, 12000)
    if index % 4 == 0:
        batch = 2 ** rng.randint(7, 12)
        return Dnn(SPLICED, (width(256, 3072),) * rng.randint(3, 8), pdfs, batch,
                   rng.choice(["sigmoid", "relu", "normalised"]),
                   rate=rate(1e-4 * min(256 / batch, 1)), uses_adamw=uses_adamw)
    if index % 4 == 1:
        return Tdnnf(width(512, 1536), width(64, 256), rng.randint(5, 13), width(128, 256), pdfs,
                     2 ** rng.randint(5, 8), rate=rate(2e-6), uses_adamw=uses_adamw)
    if index % 4 == 2:
        cells = width(256, 2048)
        return Lstm(rng.randint(2, 5), cells, projection(cells), pdfs, 2 ** rng.randint(2, 7),
                    rng.choice([20, 50]), rate=rate(1e-5), uses_adamw=uses_adamw)
    cells = width(128, 1024)
    return blstm(rng.randint(2, 6), cells, projection(cells), pdfs, 2 ** rng.randint(2, 6),
                 rate=rate(1e-6), uses_adamw=uses_adamw)


def sweep(seed: int, is_tiny: bool) -> list[str]:
    """The names of a seed's networks."""
    return [f"{'tiny' if is_tiny else 'sweep'}-{seed}-{n + 1}" for n in range(SWEEP_SIZE)]


def find(name: str) -> Network:
    if found := re.fullmatch(r"(sweep|tiny)-(-?\d+)-([1-9]\d*)", name):
        return draw(int(found[2]), int(found[3]) - 1, shrinkage=16 if found[1] == "tiny" else 1)
    if name not in NETWORKS:
        raise SystemExit(f"unknown workload {name}; there are {', '.join(NETWORKS)}, "
                         "and sweep-SEED-NUMBER")
    return NETWORKS[name]
