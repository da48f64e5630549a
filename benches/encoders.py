"""Encoders beside onnxruntime and PyTorch, in turns within one run: their agreement, inference and a training step.

    encoders.py TIME_ENCODER ENCODER_DIR cpu|cuda

ENCODER_DIR holds each encoder's files as OWNER/NAME. On the CPU everything has one thread.
"""

import json
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
from encoders_torch import Embedder
from racing import race, start_ours, timed

PROGRAM, FOLDER, DEVICE = sys.argv[1], Path(sys.argv[2]), sys.argv[3]
ON_GPU = DEVICE == "cuda"
BATCHES = {"embed": 256 if ON_GPU else 16, "train": 32 if ON_GPU else 8}


def start(folder: Path, images: Any, scratch: Path, *flags: str) -> tuple[Any, str, Callable[[str], float]]:
    """Our embeddings, the arithmetic that was chosen, and a way to time a task."""
    images.tofile(scratch / "images")
    arithmetic, run = start_ours([PROGRAM, str(folder), str(scratch / "images"), str(scratch / "out"), *flags], DEVICE)
    return np.fromfile(scratch / "out", np.float32).reshape(len(images), -1), arithmetic, run


def inference(folder: Path, model: Embedder, images: Any, scratch: Path) -> None:
    pixels = torch.from_numpy(images)

    def embed(half: bool = False) -> Any:
        with torch.inference_mode(), torch.autocast(DEVICE, torch.float16, enabled=half):
            return model(pixels.to(DEVICE)).float().cpu().numpy()

    torch.backends.cudnn.allow_tf32 = False
    expected = embed()
    torch.backends.cudnn.allow_tf32 = True
    for flags in [["--full-precision"], []] if ON_GPU else [[]]:
        embeddings, arithmetic, run = start(folder, images, scratch, *flags)
        worst = np.abs(embeddings - expected).max()
        print(f"| {folder.name}, {arithmetic} | off by {worst:.1e} | largest value {np.abs(expected).max():.1f} |")
    runners = {"ours": lambda: run("embed"), "PyTorch": timed(lambda: embed(half=ON_GPU))}
    if not ON_GPU:
        floats = model.scaled(pixels).contiguous()
        torch.onnx.export(model.network, (floats,), scratch / "model.onnx", dynamo=False)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(scratch / "model.onnx", options)
        runners["onnxruntime"] = timed(lambda: session.run(None, {session.get_inputs()[0].name: floats.numpy()}))
    race(f"{folder.name}, {len(images)} embeddings", runners)


def training(folder: Path, model: Embedder, images: Any, scratch: Path) -> None:
    """Both keep the stored statistics of batch normalisation."""
    adam, pixels = torch.optim.AdamW(model.parameters(), 1e-6, fused=True), torch.from_numpy(images)

    def step() -> None:
        adam.zero_grad()
        model(pixels.to(DEVICE)).square().mean().backward()
        adam.step()

    run = start(folder, images, scratch)[2]
    race(f"{folder.name}, a step on {len(images)}", {"ours": lambda: run("train"), "PyTorch": timed(step)})


torch.set_num_threads(os.cpu_count() or 1 if ON_GPU else 1)
torch.backends.cudnn.benchmark = True
for config in sorted(FOLDER.glob("*/*/config.json")):
    embedder = Embedder(config.parent, json.loads(config.read_text())).to(DEVICE)
    # Smooth noise, which has detail at several scales as tissue does.
    coarse = torch.rand(BATCHES["embed"], 3, 40, 40, generator=torch.Generator().manual_seed(0))
    smooth = torch.nn.functional.interpolate(coarse, embedder.side, mode="bilinear")
    batch = (255 * smooth).byte().permute(0, 2, 3, 1).contiguous().numpy()
    with tempfile.TemporaryDirectory() as temporary:
        inference(config.parent, embedder, batch, Path(temporary))
        training(config.parent, embedder, batch[: BATCHES["train"]], Path(temporary))
