"""The TDNN-F workloads in PyTorch. Tensors are steps x chunks x values."""

import torch
from torch import nn

from networks import FEATURES, SUBSAMPLING


class Norm(nn.BatchNorm1d):
    def __init__(self, dim: int):
        super().__init__(dim, eps=1e-3, affine=False)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return super().forward(x.reshape(-1, x.shape[-1])).view_as(x)


class Layer(nn.Module):
    """It copies only the bottleneck: one product serves both offsets of the wide input."""

    def __init__(self, dim: int, bottleneck: int, offsets: int = 2):
        super().__init__()
        self.bottleneck, self.offsets = bottleneck, offsets
        self.down = nn.Linear(dim, offsets * bottleneck, bias=False)
        self.up = nn.Sequential(nn.Linear(offsets * bottleneck, dim), nn.ReLU(), Norm(dim))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        if self.offsets == 1:
            return self.up(self.down(x)) + 0.66 * x
        before, now = self.down(x).split(self.bottleneck, -1)
        narrow = before[:-1] + now[1:]
        return self.up(torch.cat([narrow[:-1], narrow[1:]], -1)) + 0.66 * x[1:-1]


class Factored(nn.Module):
    def __init__(self, dim: int, bottleneck: int, late_layers: int, prefinal: int, pdfs: int):
        super().__init__()
        self.early = nn.Sequential(nn.Linear(3 * FEATURES, dim), nn.ReLU(), Norm(dim),
                                   *(Layer(dim, bottleneck) for _ in range(3)))
        self.late = nn.Sequential(Layer(dim, bottleneck, offsets=1),
                                  *(Layer(dim, bottleneck) for _ in range(late_layers)),
                                  nn.Linear(dim, prefinal, bias=False))
        self.heads = nn.ModuleList(
            nn.Sequential(nn.Linear(prefinal, dim), nn.ReLU(), Norm(dim),
                          nn.Linear(dim, prefinal, bias=False), Norm(prefinal),
                          nn.Linear(prefinal, pdfs)) for _ in range(2))

    def forward(self, x: torch.Tensor) -> list[torch.Tensor]:
        early = self.early(torch.cat([x[:-2], x[1:-1], x[2:]], -1))
        trunk = self.late(early[::SUBSAMPLING]).flatten(0, 1)
        return [head(trunk) for head in self.heads]
