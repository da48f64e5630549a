"""SimTA as the paper writes it, a softmax over a masked matrix on padded batches, and PyTorch's own GRU.

    python simta_with_pytorch.py > services/lib/models/fixtures/simta.json

Prints three made-up cases, and for each pooling the summaries, logits, loss and gradients in double precision.
"""

import json
import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

HORIZON, USUAL_INTERVALS, FEATURES = 90, [42, 14], [7, 2]
# Each series' visits, the days asked about, and their events.
CASES = [
    ([[-14, 40, 95, 101, 230], [-3, 0, 11, 30, 44, 58, 99]], [-5, 0, 60, 240], [False, True, False, True]),
    ([[], [-2, 20]], [0, 25], [True, False]),
    ([[-9], []], [0], [False]),
]


def wave(count: int, phase: float, size: float = 1.0) -> Tensor:
    return size * torch.sin(torch.arange(count) * 1.7 + phase)


class Parameters:
    """Hands out one flat vector, in the order in which the product lays it out."""

    def __init__(self) -> None:
        self.all, self.used = wave(10_000, 0.3, 0.4).requires_grad_(), 0

    def take(self, *shape: int) -> Tensor:
        self.used += math.prod(shape)
        return self.all[self.used - math.prod(shape) : self.used].view(shape)

    def layer(self, inputs: int, width: int) -> tuple[Tensor, Tensor]:
        return self.take(inputs, width).T, self.take(width)


def attention(encoded: Tensor, times: Tensor, rate: Tensor) -> Tensor:
    scores = -rate.relu() * (times[:, :, None] - times[:, None, :]) + 0.7
    later = torch.ones(times.shape[1], times.shape[1], dtype=torch.bool).triu(1)
    return scores.masked_fill(later, -math.inf).softmax(-1) @ encoded


def run(pooling: str, width: int, values: list[list[Tensor]], statics: Tensor) -> dict[str, Any]:
    parameters, summaries = Parameters(), []
    fusion = parameters.layer(2 * width + 1 + statics.shape[1] + 4, 16)
    for series, encoder in enumerate([parameters.layer(count + 1, width) for count in FEATURES]):
        days = nn.utils.rnn.pad_sequence([torch.tensor(case[0][series]).double() for case in CASES], True)
        rows = nn.utils.rnn.pad_sequence([own[series] for own in values], True)
        encoded = functional.elu(functional.linear(torch.cat([rows, (days > 0)[:, :, None]], 2), *encoder))
        if pooling == "recurrent":
            names = ["weight_ih_l0", "bias_ih_l0", "weight_hh_l0", "bias_hh_l0"]
            given = [*parameters.layer(width, 3 * width), *parameters.layer(width, 3 * width)]
            gru = nn.GRU(width, width, batch_first=True)
            summaries.append(torch.func.functional_call(gru, dict(zip(names, given, strict=True)), encoded)[0])
        else:
            rate = parameters.take(1) + 0.8 if pooling == "attention" else torch.zeros(1)
            summaries.append(attention(encoded, days / USUAL_INTERVALS[series], rate))

    joined = []
    for place, (visits, asked, _) in enumerate(CASES):
        for day in asked:
            seen = [[visit for visit in series if visit <= day] for series in visits]
            lasts = [summaries[at][place, len(own) - 1] * bool(own) for at, own in enumerate(seen)]
            gaps = [[1, math.log1p((day + HORIZON - own[-1]) / 90)] if own else [0, 0] for own in seen]
            on_treatment = torch.tensor([math.log1p(max(day, 0) / 90)])
            joined.append(torch.cat([*lasts, on_treatment, statics[place], torch.tensor(gaps).flatten()]))
    hidden = functional.elu(functional.linear(torch.stack(joined), *fusion))
    logits = functional.linear(hidden, *parameters.layer(16, 1)).flatten()
    events = torch.tensor([event for case in CASES for event in case[2]]).double()
    loss = functional.binary_cross_entropy_with_logits(logits, events, reduction="sum")
    [gradient] = torch.autograd.grad(loss, parameters.all)
    unpadded = [
        torch.cat([own[place, : len(case[0][at])] for place, case in enumerate(CASES)])
        for at, own in enumerate(summaries)
    ]
    results = {
        "summaries": torch.cat(unpadded),
        "logits": logits,
        "loss": loss,
        "gradient": gradient[: parameters.used],
    }
    return {name: [float(f"{x:.7g}") for x in result.flatten().tolist()] for name, result in results.items()}


def main() -> None:
    torch.set_default_dtype(torch.float64)
    values = [
        [wave(len(days) * count, place + count).view(-1, count) for days, count in zip(case[0], FEATURES, strict=True)]
        for place, case in enumerate(CASES)
    ]
    statics = wave(2 * len(CASES), 2.0).view(-1, 2)
    cases = [
        {
            "visits": visits,
            "values": [one.flatten().tolist() for one in own],
            "statics": fixed.tolist(),
            "days": days,
            "events": events,
        }
        for (visits, days, events), own, fixed in zip(CASES, values, statics, strict=True)
    ]
    results = {
        name: run(name, width, values, statics) for name, width in [("attention", 32), ("mean", 16), ("recurrent", 16)]
    }
    print(json.dumps({"torch": torch.__version__, "cases": cases, **results}, separators=(",", ":")))


if __name__ == "__main__":
    main()
