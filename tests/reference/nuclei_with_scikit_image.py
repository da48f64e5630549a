"""Prints the foreground Dice and the count of a plain scikit-image watershed on the MoNuSeg crops, at 0.5 um a pixel.

PEERS/classic/bin/python tests/reference/nuclei_with_scikit_image.py
"""

from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage
from skimage import color, feature, filters, io, segmentation, transform

CROPS = Path(__file__).resolve().parents[3] / "shared/data/pathology/nuclei"


def nuclei(rgb: Any) -> Any:
    haematoxylin = filters.gaussian(color.rgb2hed(rgb)[..., 0], 1)
    inside = ndimage.binary_opening(ndimage.binary_fill_holes(haematoxylin > filters.threshold_otsu(haematoxylin)))
    depth, seeds = ndimage.distance_transform_edt(inside), np.zeros(inside.shape, int)
    peaks = feature.peak_local_max(depth, min_distance=5, labels=ndimage.label(inside)[0], exclude_border=False)
    seeds[tuple(peaks.T)] = np.arange(len(peaks)) + 1
    return segmentation.watershed(-depth, seeds, mask=inside)


for path in sorted(CROPS.glob("*.jpg")):
    found = nuclei(transform.downscale_local_mean(io.imread(path) / 255, (2, 2, 1)))
    ours, truth = found.repeat(2, 0).repeat(2, 1) > 0, io.imread(str(path).replace(".jpg", "_instances.png")) > 0
    print(path.stem, f"Dice {2 * (ours & truth).sum() / (ours.sum() + truth.sum()):.3f}, {found.max()} nuclei")
