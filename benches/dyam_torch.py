"""DyAM's repeated cross-validation in PyTorch, with every head in one matrix, which is its fastest form there.

    python dyam_torch.py COHORT REPEATS NAME=COLUMN,... [NAME=COLUMN,...]

Prints {"cpu_s": ..., "ranking": ...}. One thread; imports and reading the table are not timed.
"""

import json
import sys
import time

import pandas as pd
import torch
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold
from torch import Tensor
from torch.nn import functional


def held_out_scores(raw: Tensor, failed: Tensor, sizes: Tensor, train: Tensor, test: Tensor) -> Tensor:
    lower, median, upper = raw[train].quantile(torch.tensor([0.25, 0.5, 0.75]), dim=0)
    scaled = (raw - median) / torch.where(upper > lower, upper - lower, 1.0)
    membership = torch.eye(len(sizes)).repeat_interleave(sizes, dim=1)
    gate_weights = (2 * torch.rand(1, raw.shape[1]) - 1) / sizes.repeat_interleave(sizes).sqrt()
    weights = torch.stack([torch.zeros_like(gate_weights), gate_weights]).requires_grad_()
    biases = torch.zeros(2 * len(sizes), requires_grad=True)

    def forward(features: Tensor) -> tuple[Tensor, Tensor]:
        heads = (weights * membership).flatten(0, 1)
        risks, gates = functional.linear(features, heads, biases).chunk(2, dim=1)
        attention = functional.normalize(functional.softplus(gates / sizes), p=1)
        return (attention * risks.tanh()).sum(1), heads.norm(dim=1).sum()

    features, labels = scaled[train], failed[train]
    balance = (1 - labels).sum() / labels.sum()
    adam = torch.optim.Adam([weights, biases], lr=0.01, fused=True)
    for _ in range(125):
        adam.zero_grad()
        scores, norms = forward(features)
        (functional.binary_cross_entropy_with_logits(scores, labels, pos_weight=balance) + 0.001 * norms).backward()
        adam.step()
    scores = forward(scaled)[0].detach()
    return (scores[test] - scores[train].mean()) / scores[train].std()


def main() -> None:
    torch.set_num_threads(1)
    torch.manual_seed(0)
    table, repeats = pd.read_csv(sys.argv[1]), int(sys.argv[2])
    modalities = [modality.split("=")[1].split(",") for modality in sys.argv[3:]]
    raw = torch.tensor(table[[column for columns in modalities for column in columns]].to_numpy(), dtype=torch.float32)
    failed = 1 - torch.tensor(table["responder"].to_numpy(), dtype=torch.float32)
    sizes = torch.tensor([len(columns) for columns in modalities])
    everyone = torch.arange(len(raw))
    held_out_scores(raw, failed, sizes, everyone, everyone)

    start, aucs = time.process_time(), []
    for repeat in range(repeats):
        scores = torch.zeros(len(raw))
        for train, test in StratifiedKFold(10, shuffle=True, random_state=repeat).split(raw, failed):
            scores[test] = held_out_scores(raw, failed, sizes, torch.tensor(train), torch.tensor(test))
        aucs.append(roc_auc_score(failed, scores))
    print(json.dumps({"cpu_s": time.process_time() - start, "ranking": sum(aucs) / repeats}))


if __name__ == "__main__":
    main()
