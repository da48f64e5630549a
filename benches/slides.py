"""IHC texture beside pyradiomics, and H&E tiles beside OpenSlide with OpenCV."""

import json
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from timing import DATA, IMMUNOFUSE, TIME_PEER, Arguments, ours, peak_megabytes, peer, report, speed_up

FOLDER = DATA / "pathology"
CMU, IHC, J2K = (
    FOLDER / "slides" / name
    for name in ("CMU-1-Small-Region.svs", "ihc_dab_j2k_33003.svs", "reencoded_j2k_33005_no_mpp.svs")
)


def mosaic(
    path: Path, source: Path, size: tuple[int, int], tissue_rows: range = range(1_000), pyramid: bool = False
) -> Path:
    """A slide of a real one's tiles as they are stored: the largest third for tissue, the smallest for glass."""
    with tifffile.TiffFile(source) as file:
        page: Any = file.pages[0]
        tiles = sorted(
            (tile for tile, _ in file.filehandle.read_segments(page.dataoffsets, page.databytecounts)), key=len
        )
        side, tables, compression = page.tilewidth, page.jpegtables, page.compression
    glass, tissue = tiles[: len(tiles) // 3], tiles[-len(tiles) // 3 :]
    places = list(np.ndindex(-(-size[1] // side), -(-size[0] // side)))
    chosen = (tissue[n % len(tissue)] if y in tissue_rows else glass[n % len(glass)] for n, (y, _) in enumerate(places))
    # Bytes after a stream's end make each tile distinct, as a scanner's are.
    distinct = (tile + str(n).encode() for n, tile in enumerate(chosen))
    # tifffile needs no codec to write tiles that it takes for deflated, and the tag is then corrected.
    extra = [(347, 7, len(tables), tables, True)] if tables else []
    layout = {"tile": (side, side), "photometric": "rgb", "compression": "zlib", "metadata": None}
    with tifffile.TiffWriter(path) as writer:
        shape = (size[1], size[0], 3)
        writer.write(distinct, shape=shape, dtype="u1", description="Aperio|MPP = 0.5", extratags=extra, **layout)
        if pyramid:
            reduced = np.full((size[1] // 16, size[0] // 16, 3), 244, np.uint8)
            reduced[tissue_rows.start * side // 16 : tissue_rows.stop * side // 16] = 160, 110, 150
            writer.write(reduced, **layout)
    with tifffile.TiffFile(path, mode="r+") as file:
        written: Any = file.pages[0]
        written.tags["Compression"].overwrite(int(compression))
    return path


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
