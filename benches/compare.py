"""Times immunofuse beside the tools that a user could pick instead, and prints the tables of docs/performance.md.

    PEERS/classic/bin/python benches/compare.py IMMUNOFUSE PEERS

Every figure is the least CPU time of its runs, on one thread. Ours is the whole command, from start to exit.
"""

import http.client
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

HERE = Path(__file__).resolve().parent
SHARED = HERE.parent.parent / "shared"
DATA = SHARED / "data"
IMMUNOFUSE, PEERS = sys.argv[1], Path(sys.argv[2])
KEY = "a-key-for-the-benchmark-only"

Arguments = Sequence[str | Path]


def ours(arguments: Arguments, runs: int = 3) -> float:
    def children() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    seconds = []
    for _ in range(runs):
        start = children()
        subprocess.run([IMMUNOFUSE, *arguments, "--threads", "1"], check=True, capture_output=True)
        seconds.append(children() - start)
    return min(seconds)


def peer(environment: str, arguments: Arguments) -> float:
    # These pin an old BLAS kernel on some machines, which would slow the peers.
    variables = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")}
    output = subprocess.check_output([PEERS / environment / "bin/python", *arguments], env=variables)
    return float(json.loads(output)["cpu_s"])


def report(work: str, seconds: float, peers: dict[str, float] | None = None) -> None:
    others = ", ".join(f"{name} {theirs:.3g} ({theirs / seconds:.1f}x)" for name, theirs in (peers or {}).items())
    print(f"| {work} | {seconds:.3g} | {others} |", flush=True)


def full_size_chest(scratch: Path) -> list[Path]:
    """A real chest, enlarged to a clinical scan's 512 x 512 x 300 with seeded noise, and its tumour."""
    folder = DATA / "radiology/whole_chest"
    scan, labels = (sitk.ReadImage(str(folder / name)) for name in ("image.nii.gz", "labels.nii.gz"))
    grid = sitk.Image([512, 512, 300], sitk.sitkInt16)
    grid.SetOrigin(scan.GetOrigin())
    grid.SetSpacing([0.82, 0.82, 0.98])
    smooth = sitk.GetArrayFromImage(sitk.Resample(scan, grid, defaultPixelValue=-1000))
    noisy = sitk.GetImageFromArray(smooth + np.random.default_rng(0).integers(-20, 21, smooth.shape, dtype=np.int16))
    noisy.CopyInformation(grid)
    paths = [scratch / "chest.nii.gz", scratch / "tumour.nii.gz"]
    sitk.WriteImage(noisy, str(paths[0]))
    sitk.WriteImage(sitk.Resample(labels == 3, grid, interpolator=sitk.sitkNearestNeighbor), str(paths[1]))
    return paths


def radiology(scratch: Path) -> None:
    cases = DATA / "radiology/cases"
    for name, files in {
        "6 cm³ lesion, cropped NRRD": [cases / f"cancerdata_pat2/{name}.nrrd" for name in ("image", "mask")],
        "157 cm³ lesion, cropped NIfTI": [cases / f"lung1_001/{name}.nii.gz" for name in ("image", "mask")],
        "512 x 512 x 300 NIfTI": full_size_chest(scratch),
    }.items():
        timer, settings = SHARED / "peers/time_peer.py", DATA / "radiology/settings/original_107.yaml"
        engines = {"rustradiomics": "fast", "pyradiomics": "classic"}
        peers = {engine: peer(place, [timer, engine, settings, *files]) for engine, place in engines.items()}
        peers = {"pictologics": peer("fast", [timer, "pictologics", *files]), **peers}
        report(f"107 features, {name}", ours(["features", "ct", *files]), peers)


def pathology() -> None:
    rgb, dab, mask = (DATA / f"pathology/reference/ihc_crop_{name}.png" for name in ("rgb", "dab", "mask"))
    theirs = peer("classic", [SHARED / "peers/time_peer.py", "glcm-maps", dab, mask])
    seconds = ours(["features", "ihc", rgb, "--mask", mask, "--mpp", "0.5"])
    report("IHC texture, 14,158 pixels", seconds, {"pyradiomics": theirs})
    slide = DATA / "pathology/slides/ihc_dab_j2k_33003.svs"
    report("IHC texture, 122-megapixel JPEG 2000 slide, no mask", ours(["features", "ihc", slide]))


def synthetic_table(path: Path, patients: int, features: int) -> list[str]:
    """Writes a cohort with a signal in every column, and gives its three modalities."""
    random = np.random.default_rng(0)
    responder = random.random(patients) < 0.25
    values = random.normal(size=(patients, features)) + 0.1 * responder[:, None]
    names = [f"x{column}" for column in range(features)]
    rows = np.column_stack([np.arange(patients), responder, values])
    np.savetxt(path, rows, "%.5g", ",", header=",".join(["case_id", "responder", *names]), comments="")
    return [f"m{place}={','.join(names[place::3])}" for place in range(3)]


def training(scratch: Path) -> None:
    drivers = ",".join(f"{gene}_driver" for gene in ("egfr", "erbb2", "braf", "met", "stk11", "arid1a"))
    msk_mind, wide = DATA / "cohorts/msk_mind/patients.csv", scratch / "wide.csv"
    for name, cohort, modalities in [
        ("MSK-MIND", msk_mind, ["pdl1=pdl1_tps_clinical", f"genomics=tmb,{drivers}"]),
        ("2,000 synthetic patients x 300 features", wide, synthetic_table(wide, 2_000, 300)),
    ]:
        options = ["--method=dyam", "--outcome=response", "--repeats=10"]
        seconds = ours(["cross-validate", cohort, *options, *(f"--modality={modality}" for modality in modalities)])
        theirs = peer("torch", [HERE / "dyam_torch.py", cohort, "10", *modalities])
        report(f"DyAM, 10 x 10 folds, {name}", seconds, {"PyTorch": theirs})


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

    def score(files: dict[str, Path]) -> float:
        start, connection = time.perf_counter(), http.client.HTTPConnection(address)

        def post(path: str, body: bytes) -> Any:
            connection.request("POST", f"/v1/{path}", body, {"Authorization": f"Bearer {KEY}", "Prefer": "wait=60"})
            return json.load(connection.getresponse())

        case = post("cases", b'{"cancer_type": "NSCLC", "clinical": {"pdl1_tps": 60, "tmb": 9.7}}')["id"]
        for kind, path in files.items():
            assert post(f"cases/{case}/files?kind={kind}", path.read_bytes())["summary"]
        assert post(f"cases/{case}/predictions", b"{}")["status"] == "succeeded"
        return time.perf_counter() - start

    try:
        print(f"\nA case and its prediction: median {1e3 * statistics.median(score({}) for _ in range(200)):.1f} ms")
        start = time.perf_counter()
        with ThreadPoolExecutor(8) as clients:
            count = len(list(clients.map(score, [{}] * 2_000)))
        print(f"With 8 clients: {count / (time.perf_counter() - start):.0f} a second")
        scan = {"ct": scratch / "chest.nii.gz", "ct_mask": scratch / "tumour.nii.gz"}
        print(f"The same with the 512 x 512 x 300 CT and its mask uploaded and checked: {score(scan):.2f} s")
    finally:
        server.terminate()
        server.wait()


def main() -> None:
    print("| Work | immunofuse, s | Peers, s |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        radiology(Path(folder))
        pathology()
        training(Path(folder))
        tables(Path(folder))
        over_http(Path(folder))


if __name__ == "__main__":
    main()
