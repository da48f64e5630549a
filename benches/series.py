"""SimTA and its recurrent comparator beside PyTorch, and how time grows with visits."""

import csv
import json
import math
import subprocess
from datetime import date, timedelta
from pathlib import Path

import numpy as np
from timing import DATA, HERE, IMMUNOFUSE, Arguments, ours, peer_answer, report, speed_up

FIRST_DOSE = date(2024, 3, 18)
# A cohort's table, and a table of visits for each series.
Tables = tuple[Path, list[Path]]


def save(path: Path, header: list[str], rows: list[list[object]]) -> Path:
    with path.open("w") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def pbcseq(folder: Path) -> Tables:
    """Alive at day 2,555, from the visits up to day 730, which stands as the first dose."""
    patients, visits = {}, []
    for row in csv.DictReader((DATA / "cohorts/longitudinal/pbcseq.csv").open()):
        days = int(row["futime"])
        if (days > 2_555 or days > 730 and row["status"] == "2") and int(row["day"]) <= 730:
            patients[row["id"]] = [row["id"], FIRST_DOSE, int(days > 2_555), row["age"]]
            logs = [math.log(float(row[name])) for name in ("bili", "ast", "protime")]
            time = FIRST_DOSE + timedelta(int(row["day"]) - 730)
            visits.append([row["id"], time, *logs, row["albumin"], row["platelet"], row["edema"]])
    header = ["case_id", "time", *(f"s0_{name}" for name in ("bili", "ast", "protime", "albumin", "platelet", "edema"))]
    cohort = save(folder / "pbc.csv", ["case_id", "index_date", "responder", "age"], list(patients.values()))
    return cohort, [save(folder / "pbc_visits.csv", header, visits)]


def synthetic(folder: Path, patients: int, series: list[tuple[int, int]]) -> Tables:
    """Each series is its mean visits and its features. The first feature of the recent visits tells the response."""
    random, signals, tables = np.random.default_rng(0), np.zeros(patients), []
    for place, (mean_visits, width) in enumerate(series):
        rows: list[list[object]] = []
        for patient in range(patients):
            ages = random.integers(1, 30, random.integers(mean_visits // 2, mean_visits * 3 // 2 + 1)).cumsum()
            values, weights = random.normal(size=(len(ages), width)).round(3), np.exp(-ages / 30)
            signals[patient] += weights @ values[:, 0] / weights.sum()
            rows += [[patient, FIRST_DOSE - timedelta(int(age)), *row] for age, row in zip(ages, values, strict=True)]
        header = ["case_id", "time", *(f"s{place}_{column}" for column in range(width))]
        tables.append(save(folder / f"series_{place}.csv", header, rows))
    responded = 4 * signals > random.logistic(size=patients)
    cases: list[list[object]] = [[n, FIRST_DOSE, int(responded[n]), random.integers(40, 85)] for n in range(patients)]
    return save(folder / "cohort.csv", ["case_id", "index_date", "responder", "age"], cases), tables


def command(method: str, tables: Tables, repeats: int) -> Arguments:
    cohort, series = tables
    given = [f"--features={path}" for path in series] + [f"--series=s{n}=s{n}_*" for n in range(len(series))]
    return ["cross-validate", cohort, f"--method={method}", f"--repeats={repeats}", "--modality=static=age", *given]


def compare(name: str, tables: Tables, repeats: int) -> None:
    for method in ("simta", "recurrent"):
        arguments = [*command(method, tables, repeats), "--trials=1"]
        theirs = peer_answer("torch", [HERE / "simta_torch.py", method, str(repeats), tables[0], *tables[1]])
        printed = subprocess.run([IMMUNOFUSE, *arguments, "--format=json"], check=True, capture_output=True).stdout
        work = f"`{method}`, {name}, {repeats} x 5 folds: {json.loads(printed)['auc']:.3f} and {theirs['ranking']:.3f}"
        report(work, ours(arguments, 3), {"PyTorch": theirs["cpu_s"]}, speed_up(arguments, 3))


def new_result(scratch: Path) -> None:
    """What one more lab file costs a case that has many."""
    paths = []
    for week in range(200):
        tests = [("WBC", 7.1, "10*9/L"), ("Neutrophils", 4.9, "10*9/L"), ("Albumin", 38, "g/L"), ("LDH", 230, "U/L")]
        rows: list[list[object]] = [[FIRST_DOSE + timedelta(7 * week), *test] for test in tests]
        paths.append(save(scratch / f"labs_{week}.csv", ["time", "analyte", "value", "unit"], rows))
    report("reading a case's 200 lab files", ours(["features", "labs", *paths]))


def run(scratch: Path) -> None:
    compare("pbcseq", pbcseq(scratch), 5)
    papers = synthetic(scratch, 200, [(8, 107), (17, 22)])
    compare("synthetic, the paper's size", papers, 5)
    searched = command("simta", papers, 3)
    report("`simta`, the same with its search, 3 x 5 folds", ours(searched, 1), None, speed_up(searched, 1))
    compare("synthetic, 1,000 x (20 x 107 + 100 x 22)", synthetic(scratch, 1_000, [(20, 107), (100, 22)]), 1)
    for visits in (10, 100, 1_000):
        arguments = [*command("simta", synthetic(scratch, 200, [(visits, 22)]), 1), "--trials=1"]
        report(f"`simta`, synthetic, 200 x {visits:,} visits x 22, 1 x 5 folds", ours(arguments, 3))
    new_result(scratch)
