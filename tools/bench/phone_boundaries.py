"""Prints the share of an alignment's phone boundaries that lie within 20 ms of a reference's.

    phone_boundaries.py REFERENCE.ctm ALIGNMENT.ctm [PAUSE]

Both have the same phones for each utterance, apart from the pause (default: pau). A boundary is the
start of a phone, or its end where the reference has a pause next.
"""

import statistics
import sys
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

TOLERANCE = 0.020 + 1e-6  # seconds


class Phone(NamedTuple):
    name: str
    start: float
    end: float


def read_ctm(path: str, pause: str) -> dict[str, list[Phone]]:
    utterances = defaultdict(list)
    for line in Path(path).read_text(encoding="utf-8").splitlines():
        key, _, start, duration, name = line.split()[:5]
        if name != pause:
            utterances[key].append(Phone(name, float(start), float(start) + float(duration)))
    return utterances


def errors_of(reference: list[Phone], aligned: list[Phone]) -> list[float]:
    errors = []
    for i, (right, found) in enumerate(zip(reference, aligned)):
        errors.append(found.start - right.start)
        if i + 1 == len(reference) or reference[i + 1].start > right.end + 1e-3:
            errors.append(found.end - right.end)
    return errors


def main() -> None:
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    pause = sys.argv[3] if len(sys.argv) == 4 else "pau"
    reference, aligned = (read_ctm(path, pause) for path in sys.argv[1:3])
    errors = []
    for key, phones in reference.items():
        if [phone.name for phone in phones] != [phone.name for phone in aligned[key]]:
            sys.exit(f"{key} has other phones in {sys.argv[2]}")
        errors += errors_of(phones, aligned[key])
    share = statistics.mean(abs(error) <= TOLERANCE for error in errors)
    print(f"{share:.1%} of {len(errors)} boundaries are within 20 ms;",
          f"the median is {1000 * statistics.median(errors):+.1f} ms off")


if __name__ == "__main__":
    main()
