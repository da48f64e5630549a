"""Large slides for benchmarks."""

from pathlib import Path
from typing import Any

import numpy as np
import tifffile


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
