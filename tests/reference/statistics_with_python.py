"""Writes services/lib/stats/fixtures/expected.json: a seeded synthetic table, and what other libraries make of it.

python tests/reference/statistics_with_python.py > services/lib/stats/fixtures/expected.json
"""

import json
from importlib.metadata import version
from typing import Any

import numpy as np
import statsmodels.api as sm
from lifelines import KaplanMeierFitter
from lifelines.statistics import multivariate_logrank_test
from scipy import stats
from sklearn import metrics
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import PowerTransformer, scale
from sksurv.ensemble import GradientBoostingSurvivalAnalysis
from sksurv.linear_model import CoxnetSurvivalAnalysis, CoxPHSurvivalAnalysis
from sksurv.util import Surv
from statsmodels.stats.proportion import proportion_confint

ROWS, WIDTH = 90, 7
random = np.random.default_rng(0)
x = (random.normal(size=(ROWS, WIDTH)) + 0.7 * random.normal(size=(ROWS, 1))).round(2)
signal = x[:, 0] - 0.8 * x[:, 1] + 0.4 * x[:, 2]
chance = (1 / (1 + np.exp(0.8 - signal))).round(3)
label = random.random(ROWS) < chance
time, event = np.ceil(12 * random.exponential(np.exp(-0.7 * signal))), random.random(ROWS) < 0.75
survival = Surv.from_arrays(event, time)


def elastic_net(strength: float, lasso_share: float) -> list[float]:
    options = {"solver": "saga", "class_weight": "balanced", "tol": 1e-13, "max_iter": 100_000}
    model = LogisticRegression(C=1 / strength, l1_ratio=lasso_share, **options).fit(x, label)
    return [model.intercept_[0], *model.coef_[0]]


def stepwise() -> list[int]:
    def aic(columns: list[int]) -> float:
        return float(sm.Logit(label, sm.add_constant(x[:, columns])).fit(disp=0).aic)

    kept = list(range(WIDTH))
    while aic(best := min(([column for column in kept if column != out] for out in kept), key=aic)) < aic(kept):
        kept = best
    return kept


def likelihoods() -> dict[str, Any]:
    logit, smaller = (sm.Logit(label, sm.add_constant(x[:, :width])).fit(disp=0, tol=1e-12) for width in (WIDTH, 2))
    cox = {ties: sm.PHReg(time, x, event, ties=ties).fit() for ties in ("efron", "breslow")}
    coxnet = CoxnetSurvivalAnalysis(alphas=[8 / ROWS], l1_ratio=0.5, tol=1e-16).fit(x, survival)
    one_score = CoxPHSurvivalAnalysis(tol=1e-14).fit(x[:, :1], survival)
    boosted = GradientBoostingSurvivalAnalysis(n_estimators=10, min_samples_leaf=5).fit(x, survival)
    return {
        "logistic": [*logit.params, *logit.bse[1:], logit.llf],
        "likelihood_ratio_p": [stats.chi2.sf(2 * (logit.llf - smaller.llf), WIDTH - 2)],
        **{f"cox_{ties}": [*fit.params, *fit.bse, fit.llf] for ties, fit in cox.items()},
        "elastic_net": elastic_net(10, 0.5),
        "lasso": elastic_net(3, 1),
        "ridge": elastic_net(2, 0),
        "coxnet": coxnet.coef_[:, 0],
        "stepwise": stepwise(),
        "curve_at_1": one_score.predict_survival_function([[1.0]])[0]([3, 12]),
        "boosted": boosted.predict(x[:10]),
    }


def tests() -> dict[str, Any]:
    two, three = [[9, 3], [4, 11]], [[20, 11], [14, 25], [3, 1]]
    curve, log_rank = KaplanMeierFitter().fit(time, event), multivariate_logrank_test(time, np.arange(ROWS) % 3, event)
    return {
        "mann_whitney": [stats.mannwhitneyu(time[label], time[~label], method="asymptotic").pvalue],
        "chi_square": [stats.chi2_contingency(table).pvalue for table in (two, three)],
        "fisher": [stats.fisher_exact(two).pvalue, exact_by_enumeration(three)],
        "spearman": stats.spearmanr(time, x[:, 0]),
        "benjamini_hochberg": stats.false_discovery_control(chance[:8] / 4),
        "kaplan_meier": [curve.predict(12), *curve.confidence_interval_.loc[:12].iloc[-1], curve.median_survival_time_],
        "log_rank": [log_rank.test_statistic, log_rank.p_value],
        "wilson": proportion_confint(7, 30, method="wilson"),
        "classification": [
            *metrics.precision_recall_fscore_support(label, chance >= 0.3, average="binary")[:3],
            metrics.brier_score_loss(label, chance),
            metrics.roc_auc_score(label, chance),
        ],
    }


def exact_by_enumeration(table: list[list[int]]) -> float:
    totals, first = np.sum(table, axis=1), np.array(table)[:, 0]
    tables = np.array([counts for counts in np.ndindex(*(totals + 1)) if sum(counts) == first.sum()])
    chances, seen = (stats.multivariate_hypergeom.pmf(counts, totals, first.sum()) for counts in (tables, first))
    return float(chances[chances <= seen * (1 + 1e-7)].sum())


def transforms() -> dict[str, Any]:
    skewed = np.column_stack([np.exp(2 * x[:, 0]), np.exp(x[:, 1]) - 2, -np.exp(x[:, 2]), 1e9 * np.exp(x[:, 3])])
    pca = PCA(2).fit(scale(x))
    return {
        "yeo_johnson": PowerTransformer().fit_transform(skewed)[:3].T.ravel(),
        "pca": [*pca.explained_variance_ratio_, *pca.transform(scale(x))[0]],
    }


def main() -> None:
    table = {"x": x.T.ravel(), "chance": chance, "label": label, "time": time, "event": event}
    packages = ("scikit-learn", "scikit-survival", "lifelines", "statsmodels", "scipy")
    lines = [f'"versions": {json.dumps({package: version(package) for package in packages})}']
    for name, values in (table | likelihoods() | tests() | transforms()).items():
        lines.append(f'"{name}": {json.dumps([float(value) for value in values])}')
    print("{\n" + ",\n".join(lines) + "\n}")


if __name__ == "__main__":
    main()
