"""Deep-CT's networks beside PyTorch, in turns within one run: their agreement, inference and a training step.

    deep_ct.py TIME_DEEP_CT cpu|cuda [small|paper]...

On the CPU everything has one thread. PyTorch runs in both of its memory layouts.
"""

import copy
import json
import sys
import tempfile
from typing import Any

import numpy as np
import torch
from deep_ct_torch import Settings, as_floats, made_up, trial
from racing import race, start_ours, timed
from safetensors.torch import save_file

PROGRAM, DEVICE = sys.argv[1:3]
PRESETS: dict[str, Settings] = {
    "small": {"side": 32, "stem": 16, "growth": 16, "blocks": [2, 2], "levels": [16, 16], "hidden": [32, 16]}
    | {"stages": [16, 16, 16], "neck": [16]},
    "paper": {"side": 128, "stem": 64, "growth": 32, "blocks": [6, 12, 24, 16], "levels": [32, 64, 128, 256]}
    | {"hidden": [256, 128, 64, 32, 16], "stages": [32, 64, 128, 256], "neck": [256, 512, 1024, 1024]},
}
LAYOUTS = {"PyTorch": torch.contiguous_format, "channels last": torch.channels_last_3d}


def peer(network: Any, inputs: Any, layout: Any) -> dict[str, Any]:
    network, inputs = copy.deepcopy(network).to(memory_format=layout), inputs.contiguous(memory_format=layout)
    adam = torch.optim.Adam(network.parameters(), 1e-6, foreach=True)

    def step() -> None:
        adam.zero_grad()
        network.train().loss(inputs).backward()
        adam.step()

    return {"predict": timed(torch.inference_mode()(lambda: network.eval()(inputs))), "train": timed(step)}


def compare(preset: str, name: str) -> None:
    settings, batch = PRESETS[preset], 16 if preset == "small" else 8 if DEVICE == "cuda" else 2
    if name == "unet":
        # A whole chest would take minutes a step on one thread.
        settings = settings | {"side": 8 if preset == "small" else 128 if DEVICE == "cuda" else 64}
        batch = batch if preset == "small" else 2
    network, given = made_up(name, settings, batch)
    with tempfile.NamedTemporaryFile() as file:
        tensors, metadata = trial(name, settings, network, given)
        save_file(tensors, file.name, metadata)
        line, run = start_ours([PROGRAM, file.name], DEVICE)
    inputs, work = as_floats(given).contiguous().to(DEVICE), f"{preset} {name}, {batch} of {settings['side']}³"
    # In single precision PyTorch's own sums over a large volume are off by more than ours.
    with torch.no_grad():
        exact, (predicted, loss) = copy.deepcopy(network.to(DEVICE)).double(), json.loads(line)
        worst = np.abs(predicted - exact.eval()(inputs.double()).flatten().cpu().numpy()).max()
        share = abs(loss / exact.train().loss(inputs.double()).item() - 1)
    print(f"| {work} | outputs off by {worst:.1e}, and the loss by {share:.1e} of it |")
    peers = {layout: peer(network, inputs, order) for layout, order in LAYOUTS.items()}
    for task in ("predict", "train"):
        runners = {"ours": lambda task=task: run(task)} | {layout: tasks[task] for layout, tasks in peers.items()}
        race(f"{work}, {task}", runners, 2 if (preset, DEVICE) == ("paper", "cpu") else 5)


torch.set_num_threads(16 if DEVICE == "cuda" else 1)
for size in sys.argv[3:] or PRESETS:
    for kind in ("densenet", "unet", "autoencoder"):
        compare(size, kind)
