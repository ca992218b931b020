"""Checks that #include lines follow the architecture. Run it from the root of the tree.

    includes.py FILE...
"""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

# A folder of src/ may include itself and those before it.
LAYERS = ["base", "matrix", "io", "ranks", "feat", "fst", "hmm", "decoder", "profile", "cumatrix",
          "optimizer", "criterion", "nnet", "train", "report", "bench", "recogniser", "convert"]
ROOTS = [Path("src"), Path("tests")]
CUDA_FOLDER = Path("src/cumatrix/cuda")
CUPTI_FOLDER = Path("tools/cupti")  # no part of the build
GENERATED_HEADERS = {"cumatrix/config.h", "cumatrix/library-paths.h"}
PUBLIC_MARK = "// Public header."

INCLUDE = re.compile(r'\s*#\s*include\s*([<"])([^>"]+)')
CUDA_HEADER = re.compile(r"cuda|cub/|cublas|cudnn|curand|cooperative_groups|driver_types|mma\.h"
                         r"|cupti|nccl|nvml|nvrtc|nvtx|nvToolsExt|thrust/|vector_types")


@dataclass(frozen=True)
class Include:
    line: int
    name: str
    quoted: bool
    file: Path | None  # None unless the header is in this tree

    def is_cuda(self) -> bool:
        return self.file is None and CUDA_HEADER.match(self.name) is not None


@cache
def read_includes(file: Path) -> list[Include]:
    includes = []
    for number, line in enumerate(file.read_text(encoding="utf-8").splitlines(), start=1):
        if found := INCLUDE.match(line):
            bracket, name = found.groups()
            ours = (root / name for root in ROOTS if ".." not in name and (root / name).is_file())
            includes.append(Include(number, name, bracket == '"', next(ours, None)))
    return includes


def closure(file: Path) -> set[Path]:
    """The file and every header of this tree that it includes, directly or not."""
    seen, waiting = {file}, [file]
    while waiting:
        for include in read_includes(waiting.pop()):
            if include.file and include.file not in seen:
                seen.add(include.file)
                waiting.append(include.file)
    return seen


def is_public(file: Path) -> bool:
    return file.read_text(encoding="utf-8").startswith(PUBLIC_MARK)


def may_see_cuda(file: Path) -> bool:
    return CUDA_FOLDER in file.parents or CUPTI_FOLDER in file.parents


def brings_cuda(include: Include) -> bool:
    headers = closure(include.file) if include.file else set()
    return include.is_cuda() or any(i.is_cuda() for h in headers for i in read_includes(h))


def layer(file: Path) -> int:
    """The file's place in LAYERS. Programs and tests come after all of them."""
    root, folder = file.parts[:2]
    return LAYERS.index(folder) if root == "src" and folder in LAYERS else len(LAYERS)


def faults(file: Path, include: Include) -> Iterator[str]:
    if not may_see_cuda(file) and brings_cuda(include):
        yield f"brings in CUDA's headers, which only {CUDA_FOLDER}/ may see"
    if include.file is None:
        if include.quoted and include.name not in GENERATED_HEADERS:
            yield "is no path below src/ or tests/; other libraries' headers go in <>"
        return
    if include.file.parts[0] == "tests" and file.parts[0] not in ("tests", "tools"):
        yield "is for tests only"
    elif layer(include.file) > layer(file):
        yield f"is in a later layer; the order is {' '.join(LAYERS)}"
    if is_public(file) and not is_public(include.file):
        yield f"does not start with '{PUBLIC_MARK}', but this header does"


def problems(file: Path) -> Iterator[str]:
    if file.parts[0] == "src" and file.parts[1] not in LAYERS:
        yield f"{file}:1: error: its folder is not among the LAYERS of tools/lint/includes.py"
    for include in read_includes(file):
        for fault in faults(file, include):
            yield f"{file}:{include.line}: error: {include.name} {fault}"


def main() -> int:
    found = [problem for name in sys.argv[1:] for problem in problems(Path(name))]
    for problem in found:
        print(problem)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
