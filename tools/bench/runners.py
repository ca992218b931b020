"""Runs the two scripts that do the timing, each in a process of its own."""

import argparse
import json
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

MAX_UPDATE_ERROR = 0.03  # beyond this the fast path is not doing the plain path's work
PASSED_ON = ["seconds", "repeats", "flags", "plain_flags", "logs", "lfmmi"]


def script(name: str, words: list[str]) -> list[str]:
    """The command for a script beside this one."""
    return [sys.executable, "-B", str(Path(__file__).with_name(name)), *words]


def run_script(name: str, words: list[str]) -> list[dict[str, Any]]:
    """The JSON lines that it prints. Raises CalledProcessError."""
    done = subprocess.run(script(name, words), stdout=subprocess.PIPE, text=True, check=True)
    return [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]


class Peer:
    """A torch_peer.py that stays for one workload, so that what it compiles can be timed later."""

    def __init__(self, workload: str, device: str, modes: list[str] | None) -> None:
        self.workload = workload
        words = [workload, f"--device={device}", "--serve", *(["--modes", *modes] if modes else [])]
        # Several compile at once, and each would start a process for every core.
        variables = {"TORCHINDUCTOR_COMPILE_THREADS": "4"} | os.environ
        self.process = subprocess.Popen(script("torch_peer.py", words), env=variables, text=True,
                                        stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def ask(self, *request: object) -> Any:
        """See Contestant.serve()."""
        assert self.process.stdin and self.process.stdout
        with suppress(BrokenPipeError):
            print(json.dumps(request), file=self.process.stdin, flush=True)
        for line in self.process.stdout:
            if line.startswith('{"answer"'):
                return json.loads(line)["answer"]
        raise SystemExit(f"PyTorch failed on {self.workload}")

    def close(self) -> None:
        """Waits until it has left the device."""
        if self.process.returncode is None:
            self.process.communicate()


def run_cli_bench(bin_dir: Path, workload: str, args: argparse.Namespace, verify: bool,
                  **overrides: object) -> dict[str, Any]:
    options = {name: getattr(args, name) for name in PASSED_ON} | overrides
    words = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()
             if value is not None]
    words += ["--verify"] * verify + ["--ragged"] * args.ragged + ["--piped"] * args.piped
    return run_script("cli_bench.py", [str(bin_dir), workload, *words])[0]
