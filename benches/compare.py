"""Times immunofuse beside the tools that a user could pick instead, and prints the tables of docs/performance.md.

    PEERS/classic/bin/python benches/compare.py IMMUNOFUSE PEERS [ct | slides | results | training | tables | http]...

Every figure is the least CPU time of its runs, on one thread. Ours is the whole command, from start to exit.
"""

import http.client
import json
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

import ct
import results
import series
import slides
import training
from timing import DATA, IMMUNOFUSE, Arguments, ours, report

KEY = "a-key-for-the-benchmark-only"


def tables(scratch: Path) -> None:
    study = DATA / "cohorts/msk_mind"
    files = [study / f"cbioportal/data_{name}.txt" for name in ("mutations", "cna", "sv", "gene_panel_matrix")]
    report("TMB and drivers, 247 samples", ours(["features", "genomics", *files]))
    header, *rows = (study / "patients.csv").read_text().splitlines()
    report("`predict`, 246 patients", ours(["predict", study / "patients.csv"]))
    (scratch / "many.csv").write_text("\n".join([header, *(f"{n}{rows[n % len(rows)]}" for n in range(100_000))]))
    report("`predict`, 100,000 patients", ours(["predict", scratch / "many.csv"], runs=1))


def over_http(scratch: Path) -> None:
    """Wall time, on every core."""
    command: Arguments = [IMMUNOFUSE, "serve", "--listen", "127.0.0.1:0", "--data-dir", scratch / "data"]
    variables = {"PATH": os.environ["PATH"], "IMMUNOFUSE_ADMIN_KEY": KEY}
    server = subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, text=True)
    assert server.stdout
    address = server.stdout.readline().split("http://")[1].split(",")[0]

    def post_on(connection: http.client.HTTPConnection, path: str, body: bytes) -> Any:
        connection.request("POST", f"/v1/{path}", body, {"Authorization": f"Bearer {KEY}", "Prefer": "wait=60"})
        return json.load(connection.getresponse())

    def analyse(task: str) -> float:
        start, post = time.perf_counter(), partial(post_on, http.client.HTTPConnection(address))
        cohort = post("cohorts", (DATA / "cohorts/msk_mind/patients.csv").read_bytes())["id"]
        assert post(f"cohorts/{cohort}/jobs", json.dumps({"task": task}).encode())["status"] == "succeeded"
        return time.perf_counter() - start

    def score(files: dict[str, Path]) -> float:
        start, post = time.perf_counter(), partial(post_on, http.client.HTTPConnection(address))
        case = post("cases", b'{"cancer_type": "NSCLC", "clinical": {"pdl1_tps": 60, "tmb": 9.7}}')["id"]
        for kind, path in files.items():
            assert post(f"cases/{case}/files?kind={kind}", path.read_bytes())["summary"]
        assert post(f"cases/{case}/predictions", b"{}")["status"] == "succeeded"
        return time.perf_counter() - start

    try:
        scan = dict(zip(("ct", "ct_mask"), ct.full_size_chest(scratch), strict=True))
        print(f"\nA case with the 512 x 512 x 300 CT and its mask, uploaded and scored: {score(scan):.2f} s")
        for task in ("cross-validate", "study"):
            print(f"Upload MSK-MIND and wait for a {task} job: {analyse(task):.2f} s")
    finally:
        server.terminate()
        server.wait()


def main() -> None:
    parts = {
        "ct": ct.run,
        "slides": slides.run,
        "results": results.run,
        "training": training.run,
        "series": series.run,
        "tables": tables,
        "http": over_http,
    }
    print("| Work | immunofuse, s | Peers, s | Two threads |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name in sys.argv[3:] or parts:
            parts[name](Path(folder))


if __name__ == "__main__":
    main()
