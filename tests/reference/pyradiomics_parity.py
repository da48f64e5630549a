"""Compares `features ct` with pyradiomics on seeded scans of random geometry, lesion shape and settings.

    PEERS/classic/bin/python tests/reference/pyradiomics_parity.py IMMUNOFUSE FIRST_SEED COUNT

Two scans in three are crops of the real CTs in ../shared, given another geometry. The rest are synthetic.
"""

import csv
import io
import json
import logging
import os
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any

# NumPy's AVX-512 logarithm and angles differ from the C library's in the last bit, and that moves some features.
os.environ["NPY_DISABLE_CPU_FEATURES"] = "AVX512F AVX512CD AVX512_SKX AVX512_CLX AVX512_CNL AVX512_ICL"

import numpy as np
import SimpleITK as sitk
from radiomics.featureextractor import RadiomicsFeatureExtractor
from scipy import ndimage

DATA = Path(__file__).resolve().parents[3] / "shared/data/radiology"
REAL = ["cases/lung1_001/image.nii.gz", "cases/4dlung_113/image.mha", "whole_chest/image.nii.gz"]
ALL_TYPES = ["Original", "Exponential", "Gradient", "LBP2D", "LBP3D", "Logarithm", "Square", "SquareRoot", "Wavelet"]
# Many of these put new voxels exactly on old ones, or exactly halfway between two.
PIXELS_MM = [0.5, 0.6, 0.625, 0.7, 0.703125, 0.742188, 0.8, 0.82, 0.9765625, 0.977, 1.0, 1.25]
SLICES_MM = [0.5, 0.625, 0.8, 1.0, 1.25, 1.5, 2.0, 2.5, 3.0, 5.0]
RELATIVE, ABSOLUTE = 1e-6, 1e-9

logging.disable(logging.CRITICAL)
warnings.simplefilter("ignore")


def blobs(random: Any, shape: tuple[int, ...], sigma: float) -> Any:
    field = ndimage.gaussian_filter(random.normal(size=shape), sigma)
    return field / field.std()


def synthetic(random: Any, shape: tuple[int, ...]) -> Any:
    """Lung, soft tissue and bright vessels with noise, and a patch that is perfectly flat."""
    tissue = np.where(blobs(random, shape, 3) > -0.6, 40, -820) + 300 * (blobs(random, shape, 1.5) > 1.3)
    values = ndimage.gaussian_filter(tissue.astype(float), 0.7) + 20 * blobs(random, shape, 0.5)
    return np.where(blobs(random, shape, 5) > 1.2, 60, values).astype(np.int16)


def lesion(random: Any, shape: tuple[int, ...]) -> Any:
    """A lumpy ellipsoid that may have holes, fall in pieces, be one slice thick or run off the scan."""
    centre = [random.uniform(0.15, 0.85) * side for side in shape]
    radii = [random.uniform(0.12, 0.4) * side for side in shape]
    radii[0] = 0.6 if random.random() < 0.08 else radii[0]
    reach = sum(((axis - c) / r) ** 2 for axis, c, r in zip(np.indices(shape), centre, radii, strict=True))
    return (reach + random.choice([0.0, 0.15, 0.4]) * blobs(random, shape, 1.5) * (reach < 1.5) < 1).astype(np.uint8)


def image(values: Any, spacing: list[float], origin: list[float]) -> Any:
    result = sitk.GetImageFromArray(values)
    result.SetSpacing(spacing)
    result.SetOrigin(origin)
    return result


def other_settings(random: Any) -> dict[str, Any]:
    def one_of(*choices: Any) -> Any:
        return choices[random.integers(len(choices))]

    settings = one_of({"binWidth": 25}, {"binWidth": 10}, {"binWidth": 7.5}, {"binCount": 32}) | {
        "padDistance": one_of(0, 2, 5, 10),
        "voxelArrayShift": one_of(0, 1000),
        "interpolator": one_of("sitkBSpline", "sitkBSpline", "sitkLinear", "sitkNearestNeighbor"),
        "wavelet": one_of("coif1", "haar", "db2"),
        "sigma": one_of([1.0, 3.0], [2], [0.5]),
        "gradientUseSpacing": one_of(True, False),
    }
    settings |= one_of(
        {}, {"preCrop": True}, *({"resampledPixelSpacing": s} for s in ([2, 2, 2], [1, 1, 0], [1.25] * 3))
    )
    ranges = [{"resegmentRange": [-500, 200]}, {"resegmentRange": [-2, 2], "resegmentMode": "sigma"}]
    return dict(settings | one_of({}, {}, *ranges) | {"resegmentShape": one_of(True, False)})


def case(seed: int, folder: Path) -> tuple[list[str], str]:
    """Writes a scan, a mask and a parameter file, and describes them."""
    random = np.random.default_rng(seed)
    shape = (int(random.integers(9, 28)), int(random.integers(30, 70)), int(random.integers(30, 70)))
    values = synthetic(random, shape)
    if seed % 3:
        whole = sitk.GetArrayFromImage(sitk.ReadImage(str(DATA / random.choice(REAL))))
        starts = [random.integers(0, side - length) for side, length in zip(whole.shape, shape, strict=True)]
        values = whole[tuple(slice(start, start + length) for start, length in zip(starts, shape, strict=True))]
    kind = str(random.choice(["whole", "clipped", "float32", "float64"], p=[0.55, 0.3, 0.1, 0.05]))
    values = values.clip(-1350, 250) if kind == "clipped" else values
    values = (values + random.random(shape)).astype(kind) if kind.startswith("float") else values
    pixel, between = float(random.choice(PIXELS_MM)), float(random.choice(SLICES_MM))
    origin = [round(random.uniform(-400, 100), int(random.integers(0, 5))) for _ in range(3)]
    suffix = str(random.choice([".nii.gz", ".nrrd", ".mha"]))
    paths = [str(folder / name) for name in (f"scan{suffix}", f"mask{suffix}", "parameters.json")]
    for voxels, path in zip((values, lesion(random, shape)), paths, strict=False):
        sitk.WriteImage(image(voxels, [pixel, pixel, between], origin), path)

    is_standard = random.random() < 0.6
    settings = {"resampledPixelSpacing": [1, 1, 1], "binWidth": 20} if is_standard else other_settings(random)
    types: dict[str, Any] = {name: {} for name in ALL_TYPES + ([] if is_standard else ["LoG"])}
    Path(paths[2]).write_text(json.dumps({"imageType": types, "setting": settings}))
    return paths, f"{kind} {pixel} x {between} mm {suffix} {'all-1688' if is_standard else settings}"


def pyradiomics(scan: str, mask: str, parameters: str) -> dict[str, float]:
    extractor = RadiomicsFeatureExtractor(parameters)
    extractor.settings["additionalInfo"] = False
    return {name: float(np.real(value)) for name, value in extractor.execute(scan, mask).items()}


def differences(immunofuse: str, paths: list[str]) -> dict[str, tuple[float, float]] | None:
    """None if pyradiomics fails on the case."""
    try:
        theirs = pyradiomics(*paths)
    except (ValueError, IndexError, np.linalg.LinAlgError):
        return None
    command = [immunofuse, "features", "ct", *paths[:2], "--recipe", paths[2]]
    row = next(csv.DictReader(io.StringIO(subprocess.run(command, capture_output=True, text=True).stdout)), {})
    pairs = {name: (float(row.get(name) or "nan"), value) for name, value in theirs.items()}
    return {name: pair for name, pair in pairs.items() if not np.isclose(*pair, RELATIVE, ABSOLUTE, equal_nan=True)}


def main() -> None:
    immunofuse, first, count = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
    matched, compared = 0, 0
    for seed in range(first, first + count):
        with tempfile.TemporaryDirectory() as folder:
            paths, description = case(seed, Path(folder))
            differing = differences(immunofuse, paths)
        matched, compared = matched + (differing == {}), compared + (differing is not None)
        if differing:
            images = sorted({name.split("_")[0] for name in differing})
            print(f"seed {seed}, {description}: {len(differing)} differ, in {images}: {list(differing.items())[:3]}")
    print(f"{matched} of {compared} match in every value; pyradiomics failed on {count - compared}")
    sys.exit(matched < compared)


if __name__ == "__main__":
    main()
