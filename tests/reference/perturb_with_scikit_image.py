"""Prints the mean Dice and volume ratio of ten contours perturbed by the study's recipe, with scikit-image's SLIC.

immunofuse features ct IMAGE MASK --perturbations 10 --volumes DIR
PEERS/classic/bin/python tests/reference/perturb_with_scikit_image.py DIR/lesion-1
"""

import sys
from typing import Any

import numpy as np
import SimpleITK as sitk
from scipy import ndimage
from skimage.segmentation import slic


def read(suffix: str) -> Any:
    return sitk.GetArrayFromImage(sitk.ReadImage(f"{sys.argv[1]}{suffix}.nrrd"))


def perturbed(image: Any, lesion: Any) -> list[Any]:
    low, high = image[lesion].min() - 3 * image[lesion].std(), image[lesion].max() + 3 * image[lesion].std()
    around = ndimage.binary_dilation(lesion, iterations=10)
    settings = {"compactness": 0.04, "sigma": 1, "max_num_iter": 50, "channel_axis": None}
    numbers = slic((image.clip(low, high) - low) / (high - low), around.sum() // 100, mask=around, **settings)
    overlap = np.bincount(numbers.ravel(), lesion.ravel()) / np.bincount(numbers.ravel())
    chance = np.where(overlap >= min(0.8, overlap.max()), 1, np.where(overlap < 0.2, 0, overlap))
    draws = (np.random.default_rng(seed).random(len(chance)) < chance for seed in range(10))
    return [ndimage.binary_closing(kept[numbers]) for kept in draws]


def main() -> None:
    lesion = read("-contour-0") > 0
    ours = [read(f"-contour-{n}") > 0 for n in range(1, 11)]
    for name, contours in ("scikit-image", perturbed(read("").astype(float), lesion)), ("immunofuse", ours):
        dice = np.mean([2 * (contour & lesion).sum() / (contour.sum() + lesion.sum()) for contour in contours])
        print(f"{name}: Dice {dice:.3f}, volume {np.mean([c.sum() for c in contours]) / lesion.sum():.3f}")


if __name__ == "__main__":
    main()
