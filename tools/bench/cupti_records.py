"""Turns the records of tools/cupti/recorder.cc into the GPU's time for each op.

No stamp of the profile's is used. A kernel belongs to the op whose NVTX range was open when it was
launched, or when its node was captured into a graph.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

MAIN = "main"


@dataclass(frozen=True)
class Place:
    """Where a piece of work stands in the program."""

    op: str  # the innermost range, which is an op's if the work is
    after: tuple[int, ...] = ()  # the nodes that it has to follow


@dataclass(frozen=True)
class Work:
    """A kernel, a copy or a fill, as it ran."""

    is_kernel: bool
    call: int
    node: int  # 0 outside graphs
    start: int  # in nanoseconds
    end: int


@dataclass
class Records:
    calls: dict[int, Place] = field(default_factory=dict)
    nodes: dict[int, Place] = field(default_factory=dict)
    originals: dict[int, int] = field(default_factory=dict)  # of cloned nodes
    work: list[Work] = field(default_factory=list)
    reports: dict[str, set[int]] = field(default_factory=dict)  # the calls of each, by title

    def original(self, node: int) -> int:
        while self.originals.get(node, node) != node:
            node = self.originals[node]
        return node


class Streams:
    """Follows Device::Beside() and Join() through a capture."""

    def __init__(self) -> None:
        self.last: dict[str, tuple[int, ...]] = defaultdict(tuple)

    def add(self, node: int, stream: str) -> tuple[int, ...]:
        """Returns the nodes that this one follows."""
        before, self.last[stream] = self.last[stream], (node,)
        return before

    def fork(self, stream: str) -> None:
        self.last[stream] += self.last[MAIN]

    def join(self) -> None:
        nodes = tuple(node for last in self.last.values() for node in last)
        self.last = defaultdict(tuple, {MAIN: nodes})


def read_records(lines: Iterable[str]) -> Records:
    records, streams = Records(), Streams()
    ranges = [""]
    calls: set[int] = set()  # since the last profile
    for line in lines:
        kind, _, rest = line.rstrip("\n").partition(" ")
        if kind == "push":
            if rest == "closing a profile":
                records.reports[ranges[-1].removeprefix("report, ")], calls = calls, set()
            elif rest.startswith("beside, "):
                streams.fork(rest)
            elif rest == "join":
                streams.join()
            ranges.append(rest)
        elif kind == "pop":
            ranges.pop()
        elif kind == "call":
            records.calls[int(rest)] = Place(ranges[-1])
            calls.add(int(rest))
        elif kind == "node":
            stream = next((name for name in ranges if name.startswith("beside, ")), MAIN)
            records.nodes[int(rest)] = Place(ranges[-1], streams.add(int(rest), stream))
        elif kind == "clone":
            clone, original = map(int, rest.split())
            records.originals[clone] = original
        elif kind in ("kernel", "memory"):
            records.work.append(Work(kind == "kernel", *map(int, rest.split())))
    return records


def seconds_by_op(records: Records, title: str) -> dict[str, float]:
    """Of the work that was launched for the report of this title. Stamps go under other names.

    A kernel with programmatic dependent launch starts early and waits, so its time counts from the
    end of the work that it follows, if that is later than its start.
    """
    launches: dict[int, list[Work]] = defaultdict(list)
    for work in records.work:
        if work.call in records.reports[title] and work.end > 0:
            launches[work.call].append(replace(work, node=records.original(work.node)))

    seconds: dict[str, float] = defaultdict(float)
    last_end = 0  # outside graphs, all kernels are on one stream
    for call, pieces in sorted(launches.items()):
        ends = {work.node: work.end for work in pieces}
        for work in sorted(pieces, key=lambda work: work.start):
            if work.node == 0:
                place, ready = records.calls[call], last_end
            else:
                place = records.nodes.get(work.node, Place("(unknown node)"))
                ready = max((ends.get(before, 0) for before in place.after), default=0)
            start = max(work.start, ready) if work.is_kernel else work.start
            seconds[place.op] += 1e-9 * max(work.end - start, 0)
            last_end = max(last_end, work.end)
    return seconds
