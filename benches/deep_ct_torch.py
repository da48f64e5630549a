"""Deep-CT's networks and losses in PyTorch, and their export as a trial for immunofuse to repeat."""

import json
import math
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn import functional

Module: Any = nn.Module
Settings = dict[str, Any]
HEADS = 12
# What no network's shape depends on.
UNSHAPED = {"crop": 0, "crops_at_once": 0, "crop_epochs": 0, "members": 0, "batch": 0, "epochs": 0, "patience": 0}


def cox(risks: Tensor, outcome: int) -> Tensor:
    """On made-up outcomes with tied times, of which one is missing."""
    cases = torch.arange(len(risks))
    known = cases[(cases != 2) | (outcome == 0)]
    risks, times, events = risks[known], (known + outcome) // 2 % 3, (known + outcome) % 4 != 3
    at_risk = (times[None] >= times[:, None]).to(risks.device)
    return -(risks - (at_risk * risks.exp()).sum(1).log())[events].sum() / len(known)


def multitask(heads: Tensor) -> Tensor:
    cases, labels = torch.arange(len(heads))[:, None].to(heads.device), torch.arange(9).to(heads.device)
    has_age, known = cases[:, 0] != 1, (cases + labels) % 5 != 4
    age = functional.mse_loss(heads[has_age, 2].sigmoid(), ((50 + 5 * cases[has_age, 0]).log() / 4.75).to(heads))
    flags = functional.binary_cross_entropy_with_logits(heads[:, 3:][known], (cases * labels % 3 == 1)[known].to(heads))
    return cox(heads[:, 0], 0) + cox(heads[:, 1], 1) + age + flags


class Network(Module):  # type: ignore[misc]
    """It remembers each layer under immunofuse's name for it."""

    def __init__(self) -> None:
        super().__init__()
        self.names: list[tuple[str, Any]] = []

    def named(self, name: str, layer: Any) -> Any:
        self.names.append((name, layer))
        return layer

    def conv(self, name: str, inputs: int, outputs: int, side: int = 3, bias: bool = False, **rest: int) -> Any:
        padding = side // 2 * rest.get("dilation", 1) if side % 2 else 0
        return self.named(name, nn.Conv3d(inputs, outputs, side, padding=padding, bias=bias, **rest))

    def active(self, name: str, width: int) -> list[Any]:
        return [self.named(name, nn.BatchNorm3d(width)), nn.ReLU(inplace=True)]

    def with_l1(self, loss: Tensor) -> Tensor:
        return loss * torch.stack([weight.abs().sum() for weight in self.parameters()]).sum().log10()

    def exported(self) -> dict[str, tuple[Any, Tensor]]:
        """Each parameter, or None for statistics, with its values as immunofuse holds them."""
        found: dict[str, tuple[Any, Tensor]] = {}
        for name, layer in self.names:
            if isinstance(layer, nn.PReLU):
                found[f"{name}.slope"] = layer.weight, layer.weight
                continue
            weight = layer.weight[..., None, None, None] if isinstance(layer, nn.Linear) else layer.weight
            found[f"{name}.weight"] = layer.weight, weight.permute(2, 3, 4, 1, 0) if weight.dim() > 1 else weight[None]
            if layer.bias is not None:
                found[f"{name}.bias"] = layer.bias, layer.bias[None]
            if hasattr(layer, "running_mean"):
                found[f"{name}.statistics"] = None, torch.stack([layer.running_mean, layer.running_var])[:, None]
        return dict(sorted(found.items()))


class Dense(Module):  # type: ignore[misc]
    def __init__(self, *layers: Any) -> None:
        super().__init__()
        self.layers = nn.Sequential(*layers)

    def forward(self, features: Tensor) -> Tensor:
        return torch.cat([features, self.layers(features)], 1)


class DenseNet(Network):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        width, growth = settings["stem"], settings["growth"]
        layers = [self.conv("stem", 3, width, 7, stride=2), *self.active("stem.norm", width), nn.MaxPool3d(3, 2, 1)]
        for block, count in enumerate(settings["blocks"]):
            if block:
                name = f"transition{block}"
                layers += [*self.active(f"{name}.norm", width), self.conv(name, width, width // 2, 1), nn.AvgPool3d(2)]
                width //= 2
            for name in (f"block{block}.{layer}" for layer in range(count)):
                narrowing = [*self.active(f"{name}.norm0", width), self.conv(f"{name}.conv0", width, 4 * growth, 1)]
                growing = [*self.active(f"{name}.norm1", 4 * growth), self.conv(f"{name}.conv1", 4 * growth, growth)]
                layers.append(Dense(*narrowing, *growing))
                width += growth
        layers += [*self.active("norm", width), nn.AdaptiveAvgPool3d(1), nn.Flatten()]
        self.layers = nn.Sequential(*layers, self.named("heads", nn.Linear(width, HEADS)))

    def forward(self, volumes: Tensor) -> Any:
        return self.layers(volumes)

    def loss(self, volumes: Tensor) -> Tensor:
        return self.with_l1(multitask(self(volumes)))


class UNet(Network):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        widths = settings["levels"]
        steps = list(enumerate(zip([1, *widths], widths, strict=False)))
        self.down = nn.ModuleList(self.block(f"down{level}", *sizes) for level, sizes in steps)
        self.enlarge, self.up = nn.ModuleList(), nn.ModuleList()
        for level, (narrow, wide) in reversed(steps[1:]):
            name = f"up{level - 1}"
            transposed = self.named(name, nn.ConvTranspose3d(wide, narrow, 2, 2, bias=False))
            self.enlarge.append(nn.Sequential(transposed, *self.active(f"{name}.norm", narrow)))
            self.up.append(self.block(name, 2 * narrow, narrow))
        self.last = self.conv("last", widths[0], 1, 1, bias=True)

    def block(self, name: str, inputs: int, width: int) -> Any:
        first = [self.conv(f"{name}.conv0", inputs, width), *self.active(f"{name}.norm0", width)]
        return nn.Sequential(*first, self.conv(f"{name}.conv1", width, width), *self.active(f"{name}.norm1", width))

    def forward(self, window: Tensor) -> Any:
        return self.down[0](window).mean((2, 3, 4))

    def loss(self, window: Tensor) -> Any:
        levels = [self.down[0](window)]
        for block in self.down[1:]:
            levels.append(block(functional.max_pool3d(levels[-1], 2)))
        features = levels.pop()
        for enlarge, block in zip(self.enlarge, self.up, strict=True):
            features = block(torch.cat([enlarge(features), levels.pop()], 1))
        return functional.mse_loss(self.last(features), window)


class CoxNetwork(Network):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        widths, layers = [3 * settings["levels"][0], *settings["hidden"]], []
        for layer, (inputs, width) in enumerate(zip(widths, widths[1:], strict=False)):
            norm = self.named(f"hidden{layer}.norm", nn.BatchNorm1d(width))
            layers += [self.named(f"hidden{layer}", nn.Linear(inputs, width)), nn.ReLU(), norm]
        self.layers = nn.Sequential(*layers, self.named("heads", nn.Linear(widths[-1], 2)))

    def forward(self, features: Tensor) -> Any:
        return self.layers(features)

    def loss(self, features: Tensor) -> Tensor:
        heads = self(features)
        return cox(heads[:, 0], 0) + cox(heads[:, 1], 1)


class Residual(Module):  # type: ignore[misc]
    def __init__(self, layers: list[Any], shortcut: Any = None) -> None:
        super().__init__()
        self.layers, self.shortcut = nn.Sequential(*layers), shortcut or nn.Identity()

    def forward(self, features: Tensor) -> Any:
        return self.layers(features) + self.shortcut(features)


class Autoencoder(Network):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        widths, encoder = [3, *settings["stages"]], []
        decoder: list[Any] = []
        for stage, (inputs, width) in enumerate(zip(widths, widths[1:], strict=False)):
            name, back = f"encode{stage}", f"decode{stage}"
            layers = self.unit(f"{name}.conv0", inputs, width, stride=2) + self.unit(f"{name}.conv1", width, width)
            encoder.append(Residual(layers, self.conv(f"{name}.shortcut", inputs, width, bias=True, stride=2)))
            transposed = self.named(back, nn.ConvTranspose3d(width, inputs, 3, 2, 1, 1, bias=False))
            last = self.unit(f"{back}.conv0", inputs, inputs) if stage else [self.conv("last", 3, 3, bias=True)]
            decoder[:0] = [transposed, nn.InstanceNorm3d(inputs), self.named(back, nn.PReLU()), Residual(last)]
        width, side, neck = widths[-1], settings["side"] >> len(settings["stages"]), []
        for reach in (1, 2):
            first, second = (self.unit(f"dilated{reach}.conv{step}", width, width, dilation=reach) for step in (0, 1))
            encoder.append(Residual(first + second))
        for name, outputs in ((f"neck{layer}", outputs) for layer, outputs in enumerate(settings["neck"])):
            norm = self.named(f"{name}.norm", nn.BatchNorm3d(outputs))
            neck += [self.conv(name, width, outputs, min(side, 2), stride=2), norm, self.named(name, nn.PReLU())]
            width, side = outputs, math.ceil(side / 2)
        neck += [nn.AdaptiveAvgPool3d(1), nn.Flatten(), self.named("heads", nn.Linear(width, HEADS))]
        self.encoder, self.decoder, self.neck = (nn.Sequential(*layers) for layers in (encoder, decoder, neck))

    def unit(self, name: str, inputs: int, width: int, stride: int = 1, dilation: int = 1) -> list[Any]:
        convolution = self.conv(name, inputs, width, stride=stride, dilation=dilation)
        return [convolution, nn.InstanceNorm3d(width), self.named(name, nn.PReLU())]

    def forward(self, volumes: Tensor) -> Any:
        return self.neck(self.encoder(volumes))

    def loss(self, volumes: Tensor) -> Tensor:
        encoded = self.encoder(volumes)
        return self.with_l1(multitask(self.neck(encoded)) + functional.l1_loss(self.decoder(encoded), volumes))


NETWORKS = {"densenet": DenseNet, "unet": UNet, "cox": CoxNetwork, "autoencoder": Autoencoder}


def made_up(name: str, settings: Settings, batch: int) -> tuple[Any, Tensor]:
    """A network whose normalisations have all moved from their start, and its inputs as bytes, channels last."""
    torch.manual_seed(0)
    network = NETWORKS[name](settings)
    for _, layer in network.names:
        for part in ("weight", "bias", "running_mean", "running_var") if hasattr(layer, "running_mean") else ():
            getattr(layer, part).data += torch.empty(layer.num_features).uniform_(-0.2, 0.2)
    shape = [3 * settings["levels"][0]] if name == "cox" else [settings["side"]] * 3 + [1 if name == "unet" else 3]
    # Each has its own contrast, as scans do. Normalising a batch of near twins would magnify rounding.
    return network, torch.stack([torch.randint(256 - 200 * case // batch, shape) for case in range(batch)]).byte()


def as_floats(inputs: Tensor) -> Tensor:
    return inputs.movedim(-1, 1) / 255


def figures(network: Any, inputs: Tensor) -> dict[str, Tensor]:
    """What it predicts; and its training loss, followed by the length of each parameter's gradient."""
    with torch.no_grad():
        predicted = network.eval()(inputs).flatten()
    loss = network.train().loss(inputs)
    loss.backward()
    lengths = [weight.grad.norm() for weight, _ in network.exported().values() if weight is not None]
    return {"predicted": predicted.float(), "step": torch.stack([loss.detach(), *lengths]).float()}


def trial(name: str, settings: Settings, network: Any, inputs: Tensor) -> tuple[dict[str, Tensor], dict[str, str]]:
    tensors = {f"0/{key}": values.detach().contiguous().clone() for key, (_, values) in network.exported().items()}
    description = json.dumps([name, UNSHAPED | settings | {"dropout": 0, "neck_dropout": 0, "rate": 1e-6}])
    return tensors | {"1/inputs": inputs}, {"description": description}


if __name__ == "__main__":
    tiny = {"side": 16, "stem": 6, "growth": 4, "blocks": [2, 1], "levels": [4, 6, 8], "hidden": [8, 6]}
    tiny |= {"stages": [4, 6], "neck": [6, 8, 8]}
    folder = Path(__file__).parents[1] / "services/lib/models/fixtures/deep-ct"
    folder.mkdir(exist_ok=True)
    for kind in NETWORKS:
        made, given = made_up(kind, tiny, 6)
        held, metadata = trial(kind, tiny, made, given)
        expected = figures(made.double(), as_floats(given).double())
        save_file(held | {f"2/{key}": it for key, it in expected.items()}, folder / f"{kind}.safetensors", metadata)
