#!/usr/bin/env python3
"""Draws the README's chart from the first table of the page of figures.

    tools/bench/chart.py <docs/reference/performance.md >docs/speed.svg
"""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from html import escape

WIDTH = 760
ROW = 34
TOP = 62
LEFT = 300  # of the bars
RIGHT = 185  # for the figures behind them
OURS, THEIRS = "#b4541e", "#9aa3ad"


@dataclass(frozen=True)
class Workload:
    label: str
    ours: int  # frames a second
    theirs: int


def read_workloads(page: str) -> list[Workload]:
    table = next(block for block in page.split("\n\n") if block.startswith("|"))
    heading, _, *rows = ([cell.strip() for cell in line.split("|")] for line in table.splitlines())
    workloads = []
    for row in rows:
        cells = dict(zip(heading, row))
        ours, theirs = (int(cells[side].replace(",", "")) for side in ("doppio", "PyTorch"))
        workloads.append(Workload(f"{cells['Network']}; {cells['Batch']}", ours, theirs))
    return workloads


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>'


def bar(x: float, y: float, width: float, colour: str) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.0f}" height="12" fill="{colour}"/>'


def draw(workloads: list[Workload]) -> Iterator[str]:
    height = TOP + ROW * len(workloads)
    unit = (WIDTH - LEFT - RIGHT) / max(each.ours / each.theirs for each in workloads)
    yield (f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
           'font-family="sans-serif" font-size="12" fill="#222">')
    yield '<rect width="100%" height="100%" fill="white"/>'
    yield text(10, 22, "Training speed on one GPU, as a multiple of PyTorch's fastest mode",
               'font-size="15" font-weight="bold"')
    yield text(LEFT - 10, 46, "Network; batch", 'text-anchor="end" font-weight="bold"')
    for x, name, colour in ((LEFT, "doppio", OURS), (LEFT + 80, "PyTorch", THEIRS)):
        yield bar(x, 36, 12, colour) + text(x + 17, 46, name)
    for index, each in enumerate(workloads):
        y = TOP + ROW * index
        ratio = each.ours / each.theirs
        yield text(LEFT - 10, y + 16, each.label, 'text-anchor="end"')
        yield bar(LEFT, y, ratio * unit, OURS) + bar(LEFT, y + 13, unit, THEIRS)
        yield text(LEFT + ratio * unit + 6, y + 10, f"{ratio:.2f}x, {each.ours:,} frames/s")
    yield "</svg>"


if __name__ == "__main__":
    print("\n".join(draw(read_workloads(sys.stdin.read()))))
