"""Trains and scores with every Candle model on both devices, through the command line, and fails if they disagree.

gpu_parity.py IMMUNOFUSE ENCODER
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import torch

PROGRAM, ENCODER = sys.argv[1:3]
QUICK = ["--folds=2", "--repeats=1"]


def run(*arguments: str | Path) -> subprocess.CompletedProcess[str]:
    done = subprocess.run([PROGRAM, *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


def probabilities(cohort: Path, model: Path, *flags: str) -> list[Any]:
    scored = json.loads(run("predict", cohort, "--model", model, "--format=json", *flags).stdout)
    return [case.get("response_probability") for case in scored]


def gap(ours: list[Any], theirs: list[Any]) -> float:
    return float(max(abs(one - other) for one, other in zip(ours, theirs, strict=True) if one is not None))


def compare(name: str, cohort: Path, options: list[str], limits: tuple[float, float]) -> Path:
    """`limits` are for one model on both devices, and for a model trained on each."""
    models, seconds = {device: cohort.parent / f"{name}-{device}" for device in ("cpu", "cuda")}, []
    for device, model in models.items():
        start = time.perf_counter()
        run("train", cohort, *options, *QUICK, "--device", device, "--out", model)
        seconds.append(time.perf_counter() - start)
    expected = probabilities(cohort, models["cpu"], "--device=cpu")
    scored, trained = (gap(probabilities(cohort, model, "--device=cuda"), expected) for model in models.values())
    print(f"| {name} | {scored:.1e} | {trained:.1e} | {seconds[0]:.1f} s | {seconds[1]:.1f} s |", flush=True)
    assert scored < limits[0] and trained < limits[1]
    return models["cpu"]


def short_of_memory(slide: Path, tissue: Path) -> None:
    """With most of the GPU taken, the batch shrinks and every tile is still scored."""
    command = ["tiles", "predict", str(slide), "--model", str(tissue), "--device=cuda", "--format=json"]
    expected = [tile["Tumor"] for tile in json.loads(run(*command).stdout)]
    taken = torch.empty(torch.cuda.mem_get_info()[0] - (3 << 29), dtype=torch.uint8, device="cuda")
    done = run(*command)
    del taken
    moved = gap([tile["Tumor"] for tile in json.loads(done.stdout)], expected)
    print(f"| with 1.5 GiB free | {moved:.1e} | {done.stderr.splitlines()[-1]} |")
    assert "out of memory" in done.stderr and moved < 0.01


def deep_ct(folder: Path) -> None:
    """Rounding sends two trainings apart, so one model is scored on both devices."""
    cohort, model = run("synthesize", folder, "--chest", "--patients=80").stdout.strip(), folder / "model"
    run("train", cohort, "--method=deep-ct", "--ct-epochs=2", "--device=cuda", "--out", model)
    both = (run("predict", cohort, "--model", model, "--format=json", "--device", device) for device in ("cpu", "cuda"))
    risks = [[risk for case in json.loads(it.stdout) for risk in case["chest"]["subnetworks"].values()] for it in both]
    print(f"| deep-ct's subnetworks | {gap(*risks):.1e} |")
    assert gap(*risks) < 0.01


with tempfile.TemporaryDirectory() as temporary:
    folder = Path(temporary)
    plain, serial, he = (
        Path(run("synthesize", folder / name, "--patients", count, *flags).stdout.strip())
        for name, count, flags in [("plain", "120", []), ("serial", "80", ["--serial"]), ("he", "40", ["--he"])]
    )
    print("| Model | Scored on the GPU | Trained there too | Training, CPU | GPU |")
    lesions = ["--modality=ct=original_shape_*", "--modality=pdl1=pdl1_tps", "--select=none"]
    for method in ("dyam", "mil"):
        compare(method, plain, [f"--method={method}", *lesions], (1e-9, 1e-6))
    for method in ("simta", "recurrent"):
        compare(method, serial, [f"--method={method}", "--modality=labs=labs", "--trials=1"], (1e-5, 1e-3))
    deep_ct(folder / "chests")
    tiles = ["--method=tiles", "--encoder", ENCODER, "--tiles=4"]
    model = compare("tiles", he, tiles, (0.01, 0.01))
    full = gap(*(probabilities(he, model, flag, "--full-precision") for flag in ("--device=cpu", "--device=cuda")))
    print(f"| tiles, full precision | {full:.1e} |")
    assert full < 1e-4
    compare("fine-tuned", he, [*tiles[:3], "--tiles=2", "--fine-tune", "--epochs=1"], (0.01, 0.05))

    run("tiles", "train", he.parent / "annotated.csv", "--encoder", ENCODER, "--out", folder / "tissue")
    many = folder / "many"
    many.mkdir()
    for number in range(256):
        (many / f"{number}.jpg").symlink_to(he.parent / f"SYN-{number % 40 + 1:04}.jpg")
    short_of_memory(many, folder / "tissue")
