"""Times an example program's tasks in turns with a peer's."""

import os
import subprocess
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

Runner = Callable[[], float]


def timed(work: Callable[[], object]) -> Runner:
    def seconds() -> float:
        start = time.perf_counter()
        work()
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        return time.perf_counter() - start

    return seconds


def start_ours(command: list[str], device: str) -> tuple[str, Callable[[str], float]]:
    """Its first line, and a way to time a task. On the CPU it has one thread."""
    variables = os.environ | ({} if device == "cuda" else {"RAYON_NUM_THREADS": "1"})
    pipes: Any = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    process: Any = subprocess.Popen([*command, "--device", device], text=True, env=variables, **pipes)

    def run(task: str) -> float:
        print(task, file=process.stdin, flush=True)
        return float(process.stdout.readline())

    return process.stdout.readline().strip(), run


def race(work: str, runners: dict[str, Runner], rounds: int = 5) -> None:
    """The first runner is ours. Each one's best time counts."""
    times = [[runner() for runner in runners.values()] for _ in range(rounds)]
    (ours, *theirs), names = np.min(times, axis=0), list(runners)[1:]
    peers = ", ".join(f"{name} {1e3 * it:.1f} ({it / ours:.2f}x)" for name, it in zip(names, theirs, strict=True))
    print(f"| {work} | {1e3 * ours:.1f} ms | {peers} |", flush=True)
