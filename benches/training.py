"""Cross-validation beside PyTorch, scikit-learn, lifelines and scikit-survival."""

import json
import subprocess
from pathlib import Path

import numpy as np
from timing import DATA, HERE, IMMUNOFUSE, Arguments, ours, peer_answer, report, speed_up

COHORTS = DATA / "cohorts"
PEER_OF = {
    "logistic": "scikit-learn",
    "cox": "lifelines",
    "survival-forest": "scikit-survival",
    "boosted-cox": "scikit-survival",
}


def synthetic(folder: Path, patients: int, features: int) -> tuple[Path, list[str]]:
    """A cohort with a little signal in every column."""
    random = np.random.default_rng(0)
    values = random.normal(size=(patients, features))
    risk = values.sum(axis=1) / np.sqrt(features)
    responder, months = risk + random.logistic(size=patients) < -1.3, random.exponential(12 * np.exp(-0.6 * risk))
    names, path = [f"x{column}" for column in range(features)], folder / f"{patients}x{features}.csv"
    rows = np.column_stack([np.arange(patients), responder, np.minimum(months, 24), months < 24, values])
    header = ",".join(["case_id", "responder", "os_months", "os_event", *names])
    np.savetxt(path, rows, "%.5g", ",", header=header, comments="")
    return path, names


def renamed(folder: Path, source: str, names: dict[str, str]) -> Path:
    """A public table under our names, with an id for each row that has features."""
    header, *rows = (COHORTS / source).read_text().replace('"', "").splitlines()
    lines = [",".join(["case_id", *(names.get(name, name) for name in header.split(","))])]
    path = folder / Path(source).name
    path.write_text("\n".join(lines + [f"{place},{row}" for place, row in enumerate(rows) if ",,,,,,,," not in row]))
    return path


def compare(name: str, method: str, cohort: Path, modalities: list[list[str]], repeats: int = 10) -> None:
    specs = [f"m{place}={','.join(columns)}" for place, columns in enumerate(modalities)]
    outcome = "response" if method in ("dyam", "logistic") else "os"
    options = [f"--method={method}", f"--outcome={outcome}", f"--repeats={repeats}", "--select=none"]
    command: Arguments = ["cross-validate", cohort, *options, *(f"--modality={spec}" for spec in specs)]
    if method == "dyam":
        theirs = peer_answer("torch", [HERE / "dyam_torch.py", cohort, str(repeats), *specs])
    else:
        theirs = peer_answer(
            "survival", [HERE / "training_peers.py", method, cohort, str(repeats), ",".join(modalities[0])]
        )
    result = json.loads(subprocess.run([IMMUNOFUSE, *command, "--format=json"], check=True, capture_output=True).stdout)
    rankings = f"{result.get('auc') or result['c_index']:.3f} and {theirs['ranking']:.3f}"
    peers = {PEER_OF.get(method, "PyTorch"): theirs["cpu_s"]}
    report(f"`{method}`, {name}, {repeats} x 10 folds: {rankings}", ours(command, 3), peers, speed_up(command, 3))


def run(scratch: Path) -> None:
    msk_mind = COHORTS / "msk_mind/patients.csv"
    drivers = [f"{gene}_driver" for gene in ("egfr", "erbb2", "braf", "met", "stk11", "arid1a")]
    genomics = ["tmb", *drivers, "egfr_amp", "erbb2_amp", "met_amp"]
    compare("MSK-MIND, 246 x 11", "dyam", msk_mind, [["pdl1_tps_clinical"], genomics])
    for patients in (247, 2_000):
        cohort, names = synthetic(scratch, patients, 300)
        compare(f"synthetic {patients:,} x 300", "dyam", cohort, [names[place::3] for place in range(3)])

    compare("MSK-MIND, 246 x 11", "logistic", msk_mind, [["pdl1_tps_clinical", *genomics]])
    hosny = renamed(scratch, "radiomics/hosny2018_harvardrt.csv", {"surv2yr": "responder"})
    compare("Hosny, 291 x 1,004", "logistic", hosny, [hosny.read_text().partition("\n")[0].split(",")[3:]])
    compare("synthetic 2,000 x 300", "logistic", cohort, [names])

    gbsg = renamed(scratch, "classic/gbsg.csv", {"rfstime": "os_months", "status": "os_event"})
    veteran = renamed(scratch, "classic/veteran.csv", {"time": "os_months", "status": "os_event"})
    large, names = synthetic(scratch, 1_000, 30)
    for method in ("cox", "survival-forest", "boosted-cox"):
        compare("veteran, 137 x 8", method, veteran, [["trt", "celltype", "karno", "diagtime", "age", "prior"]])
        compare("gbsg, 686 x 8", method, gbsg, [["age", "meno", "size", "grade", "nodes", "pgr", "er", "hormon"]])
        compare("synthetic 1,000 x 30", method, large, [names], 1)
    report("`study`, MSK-MIND", ours(["study", msk_mind, "--out", scratch], 1))
