"""Runs clang-tidy on every core, leaving out files that have passed and not changed since."""

import argparse
import hashlib
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from includes import CUDA_FOLDER, closure, may_see_cuda

HEADER_SUFFIXES = {".h", ".cuh"}

# Left alone, the analyzer explores 225,000 states for each function, mostly inside the standard
# library, and takes several times as long as everything else.
BOUNDED_ANALYZER = ("-Xclang", "-analyzer-config", "-Xclang", "max-nodes=10000")

# Clang knows neither GCC's pragmas nor that libstdc++ 12 calls what it has deprecated itself; the
# build reports real cases of both. And a header may be checked as if it were a source file.
MISPLACED_WARNINGS = ("-Wno-unknown-pragmas", "-Wno-deprecated-declarations",
                      "-Wno-pragma-once-outside-header")

USUAL_HEADERS = ("algorithm", "cmath", "fmt/format.h", "functional", "memory", "optional", "span",
                 "string", "vector")


@dataclass(frozen=True)
class Kind:
    """How to check one sort of file."""

    name: str
    flags: tuple[str, ...]
    precompiled: tuple[str, ...]  # slow headers that most such files need
    checks: str = "clang-diagnostic-*"  # in addition to .clang-tidy


class Linter:
    def __init__(self, cache: Path, suffix: str, flags: list[str], cuda_root: str) -> None:
        self.cache = cache
        self.tidy = f"clang-tidy{suffix}"
        self.compiler = f"clang++{suffix}"
        version = subprocess.check_output([self.tidy, "--version"])
        self.setup = version + Path(".clang-tidy").read_bytes() + Path(__file__).read_bytes()

        # The warning does the work of bugprone-reserved-identifier in a fraction of its time.
        common = (*flags, *MISPLACED_WARNINGS, "-Wreserved-identifier")
        self.plain = Kind("plain", (*common, *BOUNDED_ANALYZER, "-xc++"), USUAL_HEADERS)
        self.test = Kind("test", (*common, "-xc++"),
                         (*USUAL_HEADERS, "filesystem", "gmock/gmock.h", "random"),
                         checks="clang-diagnostic-*,-clang-analyzer-*")
        # OpenFst 1.7 has errors in templates that nothing instantiates.
        self.openfst = Kind("openfst",
                            (*common, "-std=c++17", "-fdelayed-template-parsing", "-xc++"),
                            ("string",), checks="clang-diagnostic-*,-clang-analyzer-*")
        self.cuda = Kind("cuda", (*common, *BOUNDED_ANALYZER, "-xcuda", "-fno-openmp",
                                  "--cuda-host-only", "-nocudalib", f"--cuda-path={cuda_root}",
                                  f"-isystem{cuda_root}/include/cccl", "-Wno-unknown-cuda-version",
                                  f"-isystem{cuda_root}/extras/CUPTI/include"),
                         (*USUAL_HEADERS, "cuda_runtime.h"))

    def kind(self, file: Path) -> Kind:
        if may_see_cuda(file):
            return self.cuda
        if file.name == "openfst.cc":
            return self.openfst
        return self.test if file.parts[0] == "tests" else self.plain

    def stamp(self, file: Path) -> Path:
        """Holds the fingerprint with which the file last passed."""
        return self.cache / "passed" / file

    def fingerprint(self, file: Path) -> str:
        digest = hashlib.sha256(self.setup + repr(self.kind(file)).encode())
        for part in sorted(closure(file)):
            digest.update(bytes(part) + part.read_bytes())
        return digest.hexdigest()

    def has_passed(self, file: Path) -> bool:
        return self.stamp(file).exists() and self.stamp(file).read_text() == self.fingerprint(file)

    def precompile(self, kind: Kind) -> None:
        header = self.cache / f"{kind.name}.h"
        header.parent.mkdir(parents=True, exist_ok=True)
        header.write_text("".join(f"#include <{name}>\n" for name in kind.precompiled))
        # The driver has no language "cuda-header", so we ask the front end directly.
        emit = [f"-Xclang={word}" for word in ("-emit-pch", "-o", f"{header}.pch")]
        subprocess.run([self.compiler, *kind.flags, "-fsyntax-only", "-fpch-instantiate-templates",
                        *emit, header], check=True)

    def check(self, file: Path) -> bool:
        kind = self.kind(file)
        fingerprint = self.fingerprint(file)  # taken first, in case of an edit meanwhile
        command = [self.tidy, "--quiet", f"--checks={kind.checks}", str(file), "--", *kind.flags]
        command += ["-include-pch", f"{self.cache / kind.name}.h.pch"]
        if file.suffix in HEADER_SUFFIXES:
            command += ["-Wno-unused-const-variable", "-Wno-unused-function"]
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        if done.returncode != 0:
            print(f"{done.stdout}clang-tidy failed on {file}\n", end="", flush=True)
            return False
        self.stamp(file).parent.mkdir(parents=True, exist_ok=True)
        self.stamp(file).write_text(fingerprint)
        return True


def translation_units(files: list[Path]) -> list[Path]:
    """The sources, and those headers that none of the sources brings along."""
    sources = [file for file in files if file.suffix not in HEADER_SUFFIXES]
    covered = {part for source in sources for part in closure(source)}
    return sources + [file for file in files if file not in covered]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, help="relative to the root of the tree")
    parser.add_argument("--cache", type=Path, required=True, help="folder for the results")
    parser.add_argument("--suffix", default="", help="of the LLVM tools, such as -22")
    parser.add_argument("--cuda-root", default="", help="the CUDA toolkit, if there is one")
    parser.add_argument("--flag", action="append", default=[], help="one word for the compiler")
    args = parser.parse_args()

    files = [file for file in args.files if args.cuda_root or not may_see_cuda(file)]
    if files != args.files:
        print(f"lint: without nvcc, clang-tidy leaves out {CUDA_FOLDER}")
    linter = Linter(args.cache, args.suffix, args.flag, args.cuda_root)
    units = translation_units(files)
    stale = [unit for unit in units if not linter.has_passed(unit)]
    print(f"lint: {len(units) - len(stale)} of {len(units)} units are unchanged", flush=True)

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(linter.precompile, set(map(linter.kind, stale))))
        passed = list(pool.map(linter.check, stale))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
