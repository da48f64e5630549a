"""Writes embeddings/NAME.f32: what timm 1.0 and Transformers 5 make of one patterned image, in double precision.

PYTHONPATH=benches python tests/reference/encoders_with_pytorch.py ~/.cache/immunofuse/encoders
"""

import json
import sys
from pathlib import Path

import numpy as np
import torch
from encoders_torch import Embedder

REPOSITORIES = {
    "inception-v3": "timm/inception_v3.tv_in1k",
    "resnet18": "timm/resnet18.a1_in1k",
    "resnet50": "timm/resnet50.a1_in1k",
    "dinov2-small": "facebook/dinov2-small",
}

for name, repository in REPOSITORIES.items():
    folder = Path(sys.argv[1]) / repository
    model = Embedder(folder, json.loads((folder / "config.json").read_text())).double()
    y, x, colour = np.indices((model.side, model.side, 3))
    pattern = (x * x // (40 + 9 * colour) + y * y // 70 + x * y // 55) % 200 + (x // 7 + y // 5) % 2 * 55
    with torch.inference_mode():
        model(torch.from_numpy(pattern)[None]).float().numpy().tofile(Path(__file__).parent / f"embeddings/{name}.f32")
