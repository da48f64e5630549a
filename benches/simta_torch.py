"""SimTA's cross-validation in PyTorch, with the same network, augmentation, batches and steps.

    python simta_torch.py simta|recurrent REPEATS COHORT SERIES [SERIES]

Attention is worked out for the last visit alone, and a batch is padded only to its own longest case, which is the
fastest form there; for the same reason the GRU sees a dropped visit as zeros.
Prints {"cpu_s": ..., "ranking": ...}. One thread; imports and reading the tables are not timed.
"""

import json
import math
import sys
import time
from typing import NamedTuple

import pandas as pd
import torch
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold
from torch import Tensor, nn
from torch.nn import functional

WIDTH, EPOCHS, BATCH, RATE, DECAY, DROPOUT = 16, 30, 32, 0.02, 0.02, 0.1


class Series(NamedTuple):
    """Padded at the start, so that each case's last visit is in the last place."""

    values: Tensor
    ages: Tensor
    present: Tensor


def read(path: str, cohort: pd.DataFrame) -> Series:
    table = pd.read_csv(path, parse_dates=["time"]).sort_values(["case_id", "time"])
    table["time"] = (pd.Timestamp(cohort["index_date"][0]) - table["time"]).dt.days
    by_case = {case: torch.tensor(rows.ffill().to_numpy("float32")) for case, rows in table.groupby("case_id")}
    padded = nn.utils.rnn.pad_sequence([by_case[case] for case in cohort["case_id"]], True, math.nan, "left")
    return Series(padded[:, :, 2:], padded[:, :, 1].nan_to_num(), ~padded[:, :, 1].isnan())


def scaled(values: Tensor, training: Tensor) -> Tensor:
    lower, median, upper = training.nanquantile(torch.tensor([0.25, 0.5, 0.75]), dim=0)
    return ((values - median) / torch.where(upper > lower, upper - lower, 1.0)).asinh().nan_to_num()


def held_out_logits(
    method: str, series: list[Series], age: Tensor, failed: Tensor, train: Tensor, test: Tensor
) -> Tensor:
    values = [functional.pad(scaled(one.values, one.values[train][one.present[train]]), (0, 1)) for one in series]
    units = [-one.ages.diff()[one.present[:, :-1]].median() for one in series]
    lengths, age = [one.present.sum(1) for one in series], scaled(age, age[train])
    encoders = nn.ModuleList(nn.Linear(one.shape[2], WIDTH) for one in values)
    grus = nn.ModuleList(nn.GRU(WIDTH, WIDTH, batch_first=True) for _ in series if method == "recurrent")
    head = nn.Sequential(nn.Linear((WIDTH + 2) * len(series) + 1, WIDTH), nn.ELU(), nn.Linear(WIDTH, 1))
    rates = torch.ones(len(series), requires_grad=True)

    def forward(cases: Tensor, augment: bool) -> Tensor:
        joined, stretch = [age[cases]], 1 + 0.2 * augment * (2 * torch.rand(len(cases), 1) - 1)
        for place, one in enumerate(series):
            longest = int(lengths[place][cases].max())
            ages, kept = one.ages[cases, -longest:], one.present[cases, -longest:]
            if augment:
                ages, kept = ages * stretch + 6 * torch.rand_like(ages) - 3, kept & (torch.rand_like(ages) > DROPOUT)
                kept &= torch.rand_like(stretch) > (0.1 if len(series) > 1 else 0)
            encoded, there = functional.elu(encoders[place](values[place][cases, -longest:])), kept.any(1, True)
            if grus:
                summary = grus[place](encoded * kept[:, :, None])[1][0]
            else:
                weights = (-rates[place].relu() / units[place] * ages).masked_fill(~kept, -1e9).softmax(1)
                summary = torch.bmm(weights[:, None], encoded)[:, 0]
            joined += [summary * there, there, (1 + ages[:, -1:] / 90).log1p() * there]
        return head(torch.cat(joined, 1))[:, 0]

    weights = [*encoders.parameters(), *grus.parameters(), *head.parameters()]
    adam = torch.optim.Adam([{"params": weights, "weight_decay": DECAY}, {"params": [rates]}], lr=RATE, fused=True)
    batches, share = math.ceil(len(train) / BATCH), failed[train].mean()
    balance = torch.where(failed > 0, 0.5 / share, 0.5 / (1 - share))
    for epoch in range(EPOCHS):
        for step, cases in enumerate(train[torch.randperm(len(train))].tensor_split(batches), epoch * batches):
            for group in adam.param_groups:
                group["lr"] = RATE * (1 - step / EPOCHS / batches)
            adam.zero_grad()
            functional.binary_cross_entropy_with_logits(forward(cases, True), failed[cases], balance[cases]).backward()
            adam.step()
    with torch.no_grad():
        logits = forward(torch.arange(len(failed)), False)
    return (logits[test] - logits[train].mean()) / logits[train].std().clamp(min=1e-9)


def main() -> None:
    torch.set_num_threads(1)
    torch.manual_seed(0)
    method, repeats, cohort = sys.argv[1], int(sys.argv[2]), pd.read_csv(sys.argv[3])
    series, age = [read(path, cohort) for path in sys.argv[4:]], torch.tensor(cohort[["age"]].to_numpy("float32"))
    failed, few = 1 - torch.tensor(cohort["responder"].to_numpy("float32")), torch.arange(BATCH)
    held_out_logits(method, series, age, failed, few, few)

    start, aucs = time.process_time(), []
    for repeat in range(repeats):
        logits = torch.zeros(len(failed))
        for train, test in StratifiedKFold(5, shuffle=True, random_state=repeat).split(age, failed):
            logits[test] = held_out_logits(method, series, age, failed, torch.tensor(train), torch.tensor(test))
        aucs.append(roc_auc_score(failed, logits))
    print(json.dumps({"cpu_s": time.process_time() - start, "ranking": sum(aucs) / repeats}))


if __name__ == "__main__":
    main()
