"""How each benchmark is timed and reported."""

import json
import os
import resource
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

HERE = Path(__file__).resolve().parent
SHARED = HERE.parent.parent / "shared"
DATA = SHARED / "data"
IMMUNOFUSE, PEERS = sys.argv[1], Path(sys.argv[2])
TIME_PEER = SHARED / "peers/time_peer.py"

Arguments = Sequence[str | Path]


def ours(arguments: Arguments, runs: int = 5) -> float:
    def children() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    seconds = []
    for _ in range(runs):
        start = children()
        subprocess.run([IMMUNOFUSE, *arguments, "--threads", "1"], check=True, capture_output=True)
        seconds.append(children() - start)
    return min(seconds)


def peer_answer(environment: str, arguments: Arguments) -> dict[str, float]:
    # These pin an old BLAS kernel on some machines, which would slow the peers.
    variables = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")}
    output = subprocess.check_output([PEERS / environment / "bin/python", *arguments], env=variables)
    return dict(json.loads(output))


def peer(environment: str, arguments: Arguments) -> float:
    return peer_answer(environment, arguments)["cpu_s"]


def report(work: str, seconds: float, peers: dict[str, float] | None = None, two_threads: float = 0) -> None:
    others = ", ".join(f"{name} {theirs:.3g} ({theirs / seconds:.1f}x)" for name, theirs in (peers or {}).items())
    print(f"| {work} | {seconds:.3g} | {others} | {f'{two_threads:.2f}x' if two_threads else ''} |", flush=True)


def speed_up(arguments: Arguments, runs: int = 9) -> float:
    """The least wall time on one thread over the least on two."""

    def wall(threads: str) -> float:
        start = time.perf_counter()
        subprocess.run([IMMUNOFUSE, *arguments, "--threads", threads], check=True, capture_output=True)
        return time.perf_counter() - start

    one, two = zip(*((wall("1"), wall("2")) for _ in range(runs)), strict=True)
    return float(min(one) / min(two))


def peak_megabytes(command: Arguments) -> float:
    timed = subprocess.run(["/usr/bin/time", "-f", "%M", *command], check=True, capture_output=True, text=True)
    return int(timed.stderr.split()[-1]) / 1024
