"""A published encoder in PyTorch, from bytes to the embedding that immunofuse takes."""

import json
from pathlib import Path
from typing import Any

import timm
import torch
from safetensors.torch import load_file

Module: Any = torch.nn.Module


class ClassAndMean(Module):  # type: ignore[misc]
    def __init__(self, folder: Path) -> None:
        from transformers import AutoModel

        super().__init__()
        self.transformer = AutoModel.from_pretrained(folder)

    def forward(self, images: Any) -> Any:
        tokens = self.transformer(images).last_hidden_state
        return torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], 1)


class Embedder(Module):  # type: ignore[misc]
    def __init__(self, folder: Path, config: dict[str, Any]) -> None:
        super().__init__()
        if facts := config.get("pretrained_cfg"):
            self.network = timm.create_model(config["architecture"], num_classes=0)
            assert not self.network.load_state_dict(load_file(folder / "model.safetensors"), strict=False).missing_keys
            self.side, colours = facts["input_size"][1], [facts["mean"], facts["std"]]
        else:
            facts = json.loads((folder / "preprocessor_config.json").read_text())
            self.network = ClassAndMean(folder)
            self.side, colours = facts["crop_size"]["height"], [facts["image_mean"], facts["image_std"]]
        self.register_buffer("colours", 255 * torch.tensor(colours))
        self.network.to(memory_format=torch.channels_last)
        self.eval()

    def scaled(self, pixels: Any) -> Any:
        return ((pixels.float() - self.colours[0]) / self.colours[1]).permute(0, 3, 1, 2)

    def forward(self, pixels: Any) -> Any:
        return self.network(self.scaled(pixels))
