"""Made-up graphs for timing LF-MMI."""

import math
import random
import re
import shutil
import struct
from itertools import groupby
from pathlib import Path

LFMMI_HELP = ("train the TDNN-F workloads by LF-MMI. The denominator is a file, or STATES:ARCS "
              "for a random one")
Phone = tuple[int, int]  # the pdf of its first frame, and that of its loop


def numerator(labels: list[int], phones: list[Phone]) -> list[int]:
    """A phone for each run of one label, as make-numerators writes it."""
    runs = [(phones[label % len(phones)], len(list(run))) for label, run in groupby(labels)]
    return [-1, *(value for n, (pdfs, frames) in enumerate(runs)
                  for value in (n, n + 1, *pdfs, frames, int(n + 1 == len(runs))))]


def phones_of(denominator: Path) -> list[Phone]:
    """Reads an OpenFst vector file. An arc enters a phone, and the state there has its loop."""
    with open(denominator, "rb") as file:
        def read(layout: str) -> tuple[int, ...]:
            return struct.unpack("<" + layout, file.read(struct.calcsize("<" + layout)))

        flags, states = read("30xi16xq8x")
        for _ in range((flags & 3).bit_count()):  # symbol tables
            file.read(read("4xi")[0])
            for _ in range(read("8xq")[0]):
                file.read(read("i")[0] + 8)
        arcs = [(state, *read("i8xi")) for state in range(states) for _ in range(read("4xq")[0])]
    loops = {state: label for state, label, target in arcs if state == target}
    return sorted({(label - 1, loops[target] - 1) for state, label, target in arcs
                   if state != target and target in loops})


def write_denominator(source: str, pdfs: int, path: Path) -> None:
    """In a random graph, as in a phone model, few states have many arcs and many have few."""
    sizes = re.fullmatch(r"(\d+):(\d+)", source)
    if not sizes:
        shutil.copy(source, path)
        return
    states, arcs = map(int, sizes.groups())
    rng = random.Random(1)
    weights = [rng.expovariate(1) for _ in range(states)]
    leaving = [[(state + 1) % states] for state in range(states)]
    others = arcs - 2 * states
    for source_state, target in zip(rng.choices(range(states), weights, k=others),
                                    rng.choices(range(states), weights[::-1], k=others)):
        leaving[source_state].append(target)

    def arc(pdf: int, probability: float, target: int) -> bytes:
        return struct.pack("<iifi", pdf % pdfs + 1, pdf % pdfs + 1, -math.log(probability), target)

    # OpenFst's header: magic, two type names, version, flags, properties, start, states and arcs.
    parts = [struct.pack("<ii6si8siiQqqq", 2125659606, 6, b"vector", 8, b"standard", 2, 0, 3, 0,
                         states, arcs)]
    for state, targets in enumerate(leaving):
        parts += [struct.pack("<fq", 0, len(targets) + 1), arc(state + 1, 0.5, state),
                  *(arc(target, 0.5 / len(targets), target) for target in targets)]
    path.write_bytes(b"".join(parts))
