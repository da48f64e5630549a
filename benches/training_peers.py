"""Repeated cross-validation in scikit-learn, lifelines and scikit-survival, by the protocol of `cross-validate`.

    python training_peers.py METHOD COHORT REPEATS COLUMN,...

Prints {"cpu_s": ..., "ranking": ...}. One thread; imports and reading the table are not timed.
"""

import json
import sys
import time
import warnings
from typing import TypeAlias

import numpy as np
import pandas as pd
from lifelines import CoxPHFitter
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import RobustScaler
from sksurv.ensemble import GradientBoostingSurvivalAnalysis, RandomSurvivalForest
from sksurv.metrics import concordance_index_censored
from sksurv.util import Surv
from threadpoolctl import threadpool_limits

Array: TypeAlias = NDArray[np.float64]


def risks(method: str, features: Array, outcomes: pd.DataFrame, train: NDArray[np.int64]) -> Array:
    """Of every row, from a fit to the training rows with immunofuse's default settings."""
    x, y = features[train], outcomes.iloc[train]
    if method == "logistic":
        model = LogisticRegression(solver="saga", C=0.1, l1_ratio=0.5, class_weight="balanced", random_state=0)
        return np.asarray(model.fit(x, y["event"]).decision_function(features))
    if method == "cox":
        fitted = CoxPHFitter().fit(pd.DataFrame(x).assign(**y.to_dict("list")), "time", "event")
        return np.asarray(features @ fitted.params_.to_numpy())
    survival = Surv.from_dataframe("event", "time", y)
    if method == "boosted-cox":
        return np.asarray(GradientBoostingSurvivalAnalysis(random_state=0).fit(x, survival).predict(features))
    # Its fastest mode, which keeps no curves.
    leaf_size = int(np.clip(len(train) // 40, 3, 15))
    forest = RandomSurvivalForest(200, min_samples_leaf=leaf_size, low_memory=True, random_state=0).fit(x, survival)
    return np.asarray(np.log(forest.predict(features)))


def ranking(method: str, raw: Array, outcomes: pd.DataFrame, seed: int) -> float:
    held_out = np.zeros(len(raw))
    for train, test in StratifiedKFold(10, shuffle=True, random_state=seed).split(raw, outcomes["event"]):
        scores = risks(method, np.nan_to_num(RobustScaler().fit(raw[train]).transform(raw)), outcomes, train)
        held_out[test] = (scores[test] - scores[train].mean()) / (scores[train].std() or 1)
    if method == "logistic":
        return float(roc_auc_score(outcomes["event"], held_out))
    return float(concordance_index_censored(outcomes["event"], outcomes["time"], held_out)[0])


def main() -> None:
    # saga stops after its default 100 passes, whether or not it has converged.
    warnings.simplefilter("ignore")
    threadpool_limits(1)
    method, table, repeats = sys.argv[1], pd.read_csv(sys.argv[2]), int(sys.argv[3])
    raw = pd.get_dummies(table[sys.argv[4].split(",")], drop_first=True).to_numpy(float)
    if method == "logistic":
        outcomes = pd.DataFrame({"event": table["responder"] == 0})
    else:
        outcomes = pd.DataFrame({"event": table["os_event"] == 1, "time": table["os_months"]})
    start = time.process_time()
    rankings = [ranking(method, raw, outcomes, seed) for seed in range(repeats)]
    print(json.dumps({"cpu_s": time.process_time() - start, "ranking": float(np.mean(rankings))}))


if __name__ == "__main__":
    main()
