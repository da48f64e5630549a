"""A whole H&E slide to its score, beside OpenSlide, OpenCV and PyTorch doing the same with every core.

slide_to_score.py IMMUNOFUSE ENCODER SLIDE cpu|cuda
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import openslide
import torch
from encoders_torch import Embedder
from mosaic import mosaic

PROGRAM, ENCODER, SOURCE, DEVICE = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]), sys.argv[4]
ON_GPU = DEVICE == "cuda"
SIDE = 299
SIZES = [(15_000, 12_000), (60_000, 45_000)] if ON_GPU else [(2_400, 1_800), (7_200, 6_000)]
TARGET = np.array([[57, 22, -8], [20, 10, 5]], np.float32)


class Tiles:
    """Batches of normalised tiles. Each worker opens the slide itself."""

    def __init__(self, path: Path) -> None:
        width, height = openslide.OpenSlide(path).dimensions
        corners = [(x, y) for y in range(0, height - SIDE + 1, SIDE) for x in range(0, width - SIDE + 1, SIDE)]
        batch = 64 if ON_GPU else 16
        self.path, self.batches = path, [corners[at : at + batch] for at in range(0, len(corners), batch)]
        self.slide: Any = None

    def __len__(self) -> int:
        return len(self.batches)

    def __getitem__(self, number: int) -> Any:
        self.slide, tiles = self.slide or openslide.OpenSlide(self.path), []
        for corner in self.batches[number]:
            tile = cv2.cvtColor(np.asarray(self.slide.read_region(corner, 0, (SIDE, SIDE))), cv2.COLOR_RGBA2RGB)
            if (cv2.cvtColor(tile, cv2.COLOR_RGB2GRAY) >= 220).mean() <= 0.75:
                lab = cv2.cvtColor(tile.astype(np.float32) / 255, cv2.COLOR_RGB2Lab)
                mean, deviation = (moment.ravel() for moment in cv2.meanStdDev(lab))
                gain = TARGET[1] / deviation
                moved = cv2.transform(lab, np.column_stack([np.diag(gain), TARGET[0] - gain * mean]))
                tiles.append(cv2.convertScaleAbs(cv2.cvtColor(moved, cv2.COLOR_Lab2RGB), alpha=255))
        return torch.from_numpy(np.stack(tiles))


def peer(path: Path) -> tuple[float, int]:
    """Without the seconds that Python takes to start and to load the model, which ours include."""
    start, tiles = time.perf_counter(), Tiles(path)
    workers = (os.cpu_count() or 1) if ON_GPU else 1
    loader = torch.utils.data.DataLoader(tiles, batch_size=None, num_workers=workers, pin_memory=ON_GPU)
    with torch.inference_mode(), torch.autocast(DEVICE, torch.float16, enabled=ON_GPU):
        scores = torch.cat([head(model(batch.to(DEVICE, non_blocking=True))).sigmoid() for batch in loader])
    scores.mean().item()
    return time.perf_counter() - start, len(scores)


def run(*arguments: str | Path) -> str:
    return subprocess.check_output(
        [PROGRAM, *map(str, arguments), "--device", DEVICE], stderr=subprocess.PIPE, text=True
    )


def ours(cohort: Path, trained: Path) -> tuple[float, int]:
    start = time.perf_counter()
    scored = json.loads(run("predict", cohort, "--model", trained, "--format=json"))
    return time.perf_counter() - start, scored[0]["slides"][0]["tiles"]


cv2.setNumThreads(0)
model = Embedder(ENCODER, json.loads((ENCODER / "config.json").read_text())).to(DEVICE)
head = torch.nn.Linear(model.network.num_features, 1).to(DEVICE)
with tempfile.TemporaryDirectory() as temporary:
    folder = Path(temporary)
    synthetic = run("synthesize", folder / "he", "--he", "--patients=24").strip()
    run(
        "train",
        synthetic,
        "--method=tiles",
        "--encoder",
        ENCODER,
        "--tiles=2",
        "--repeats=1",
        "--out",
        folder / "model",
    )
    (folder / "cohort.csv").write_text("case_id,test_case,he_slide\nA,1,slide.svs\n")
    for size in SIZES:
        slide = mosaic(folder / "slide.svs", SOURCE, size)
        rounds = [(ours(folder / "cohort.csv", folder / "model"), peer(slide)) for _ in range(2)]
        (seconds, count), (theirs, their_count) = (min(side) for side in zip(*rounds, strict=True))
        ratio = count / seconds / (their_count / theirs)
        print(f"| {count} tiles | {seconds:.2f} s | {their_count} tiles in {theirs:.2f} s ({ratio:.2f}x) |", flush=True)
