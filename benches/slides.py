"""IHC texture beside pyradiomics, and H&E tiles beside OpenSlide with OpenCV."""

import json
import subprocess
from pathlib import Path

from mosaic import mosaic
from timing import DATA, IMMUNOFUSE, TIME_PEER, Arguments, ours, peak_megabytes, peer, report, speed_up

FOLDER = DATA / "pathology"
CMU, IHC, J2K = (
    FOLDER / "slides" / name
    for name in ("CMU-1-Small-Region.svs", "ihc_dab_j2k_33003.svs", "reencoded_j2k_33005_no_mpp.svs")
)


def texture() -> None:
    """pyradiomics is timed on the small crop, and its rate is applied to the others."""
    rgb, dab, mask = (FOLDER / f"reference/ihc_crop_{name}.png" for name in ("rgb", "dab", "mask"))
    per_pixel = peer("classic", [TIME_PEER, "glcm-maps", dab, mask]) / 14_158
    inputs: dict[str, Arguments] = {
        "a crop": [rgb, "--mask", mask, "--mpp=0.5"],
        "strong DAB": [FOLDER / "ihc/fhl2_strong_dab.jpg", "--mpp=0.5"],
        "a PD-L1 core": [FOLDER / "ihc/pdl1_sp142_core_002.jpg", "--mpp=0.5"],
        "H&E taken for IHC, the most varied": [CMU],
        "a JPEG 2000 slide that is 99% glass": [IHC],
    }
    for name, arguments in inputs.items():
        command = ["features", "ihc", *arguments]
        printed = subprocess.run([IMMUNOFUSE, *command, "--format=json"], check=True, capture_output=True).stdout
        pixels = json.loads(printed)[0]["PixelIntensity_n"]
        report(f"IHC texture, {pixels:,.0f} pixels: {name}", ours(command), {"pyradiomics": pixels * per_pixel})


def run(scratch: Path) -> None:
    texture()
    for name, slide in {
        "63 tiles, JPEG": CMU,
        "1,089 tiles of tissue, JPEG": mosaic(scratch / "jpeg.svs", CMU, (10_000, 10_000)),
        "1,326 tiles, 99% glass, JPEG 2000": IHC,
        "256 tiles of tissue, JPEG 2000": mosaic(scratch / "j2k.svs", J2K, (5_000, 5_000)),
    }.items():
        command: Arguments = ["features", "he", slide]
        theirs = peer("classic", [TIME_PEER, "openslide", slide])
        report(f"H&E, {name}", ours(command, 3), {"OpenSlide + OpenCV": theirs}, speed_up(command, 3))
    report(
        "H&E with nuclei, 1,089 tiles of tissue, JPEG", ours(["features", "he", scratch / "jpeg.svs", "--nuclei"], 2)
    )

    for percent, pyramid in (2, True), (20, True), (2, False):
        slide = mosaic(scratch / "whole.svs", CMU, (80_000, 60_000), range(100, 100 + 250 * percent // 100), pyramid)
        name = f"H&E, 80,000 x 60,000 with {percent}% tissue{'' if pyramid else ' and no pyramid'}"
        report(name, ours(["features", "he", slide], 1))
    print(f"Peak memory for that slide: {peak_megabytes([IMMUNOFUSE, 'features', 'he', slide]):.0f} MB")
