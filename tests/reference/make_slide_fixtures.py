"""Writes services/pathology/fixtures: one synthetic picture in each slide format, and what other readers make of it.

    PEERS/classic/bin/python -m pip install --no-deps pydicom==3.0.2 imagecodecs==2026.3.6
    PEERS/classic/bin/python tests/reference/make_slide_fixtures.py

`NAME.png` is the scanned area as OpenSlide 4 reads `NAME`. A file with no such picture holds `source.png`.
"""

import io
import re
import zipfile
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
import openslide
import pydicom
import tifffile
from PIL import Image
from pydicom import uid
from pydicom.encaps import encapsulate

FOLDER = Path(__file__).resolve().parents[2] / "services/pathology/fixtures"
Y, X = np.indices((80, 96))
DEPTH = 60 + 50 * np.sin(X / 7) * np.cos(Y / 5) + Y / 2
SOURCE = np.stack([240 - DEPTH * 0.6, 235 - DEPTH * 1.2, 240 - DEPTH * 0.7 - X / 4], -1).astype(np.uint8)
HALF = np.asarray(Image.fromarray(SOURCE).reduce(2))
# Pure green stands for a patient's name.
LABEL = np.full((20, 24, 3), [0, 255, 0], np.uint8)
TILED: dict[str, Any] = {"tile": (32, 32), "photometric": "rgb", "metadata": None}
PER_CM: dict[str, Any] = {"resolution": (20_000, 20_000), "resolutionunit": "centimeter"}


def as_openslide_reads(name: str) -> None:
    slide = openslide.OpenSlide(FOLDER / name)
    x, y = (int(slide.properties.get(f"openslide.bounds-{axis}", 0)) for axis in "xy")
    picture = slide.read_region((x, y), 0, (96, 80)).convert("RGB")
    assert np.abs(np.asarray(picture, int) - SOURCE).mean() < 4, name
    picture.save(FOLDER / f"{name}.png", optimize=True)


def jpeg(pixels: Any, **options: Any) -> bytes:
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, "JPEG", quality=90, **options)
    return stream.getvalue()


def tiles(pixels: Any) -> list[Any]:
    padded = np.pad(pixels, [(0, -pixels.shape[0] % 32), (0, -pixels.shape[1] % 32), (0, 0)], "edge")
    return [padded[y : y + 32, x : x + 32] for y in range(0, len(padded), 32) for x in range(0, padded.shape[1], 32)]


def tiffs() -> None:
    with tifffile.TiffWriter(FOLDER / "gt450.svs", bigtiff=True) as file:
        text = "Aperio Leica Biosystems GT450 v1.0.1\n96x80 [0,0 96x80] (32x32) JPEG/YCC Q=91|AppMag = 20|MPP = 0.5"
        file.write(SOURCE, compression="jpeg", description=text, **TILED)
        file.write(HALF, compression="jpeg", **TILED)
        for kind in 1, 9:
            file.write(LABEL, compression="jpeg", subfiletype=kind, **TILED)
    as_openslide_reads("gt450.svs")
    planes = np.moveaxis(SOURCE, -1, 0)
    lzw = {"compression": "lzw", "predictor": True, "planarconfig": "separate"}
    tifffile.imwrite(FOLDER / "planar_lzw.tif", planes, byteorder=">", **lzw, **TILED, **PER_CM)
    opaque = np.dstack([SOURCE, np.full((80, 96), 255, np.uint8)])
    tifffile.imwrite(FOLDER / "strips.tif", opaque, compression="packbits", rowsperstrip=7, metadata=None, **PER_CM)
    with tifffile.TiffWriter(FOLDER / "channels.ome.tif", bigtiff=True) as file:
        sizes = {f"PhysicalSize{axis}{part}": value for axis in "XY" for part, value in (("", 500), ("Unit", "nm"))}
        grey: dict[str, Any] = {"tile": (32, 32), "photometric": "minisblack", "compression": "zlib", "predictor": True}
        file.write(planes, subifds=1, metadata={"axes": "CYX", **sizes}, **grey)
        file.write(np.moveaxis(HALF, -1, 0), subfiletype=1, **grey)
        file.write(LABEL, photometric="rgb", metadata={"Name": "label image"})


def leica() -> None:
    def image(levels: list[tuple[int, int, int]], size: tuple[int, int], offset: tuple[int, int]) -> str:
        listed = (f'<dimension sizeX="{x}" sizeY="{y}" r="{r}" ifd="{n}"/>' for r, (x, y, n) in enumerate(levels))
        return (
            f'<image><pixels>{"".join(listed)}</pixels><view sizeX="{size[0]}" sizeY="{size[1]}" offsetX="{offset[0]}" '
            f'offsetY="{offset[1]}"/><scanSettings><objectiveSettings><objective>20</objective></objectiveSettings>'
            "<illuminationSettings><illuminationSource>brightfield</illuminationSource></illuminationSettings>"
            "</scanSettings></image>"
        )

    overview = image([(24, 20, 0)], (240_000, 100_000), (0, 0))
    scan = image([(96, 80, 1), (48, 40, 2)], (48_000, 40_000), (100_000, 10_000))
    text = (
        '<?xml version="1.0"?><scn xmlns="http://www.leica-microsystems.com/scn/2010/10/01">'
        f'<collection sizeX="240000" sizeY="100000">{overview}{scan}</collection></scn>'
    )
    with tifffile.TiffWriter(FOLDER / "leica.scn", bigtiff=True) as file:
        for pixels in LABEL, SOURCE, HALF:
            file.write(pixels, compression="jpeg", description=text if pixels is LABEL else None, **TILED)
    as_openslide_reads("leica.scn")


def hamamatsu() -> None:
    """Written by hand, since NDPI's directories are not TIFF's. Only the first level has an index of its restarts."""
    file, pointer = bytearray(b"II*\0" + bytes(8)), 4
    for pixels, lens in (SOURCE, 20.0), (HALF, 10.0), (LABEL, -1.0):
        stream, start = jpeg(pixels, subsampling=0, restart_marker_blocks=3 if lens > 0 else 0), len(file)
        first = stream.index(b"\xff\xda") + 14
        restarts = [first, *(marker.end() for marker in re.finditer(b"\xff[\xd0-\xd7]", stream))]
        file += stream + np.array([int(1000 * abs(lens)), 1, *restarts], "<u4").tobytes()
        extra, (height, width, _) = start + len(stream), pixels.shape
        longs = {256: width, 257: height, 273: start, 278: height, 279: len(stream), 65420: 1}
        entries = {tag: (4, 1, value) for tag, value in longs.items()}
        entries |= {tag: (3, 1, value) for tag, value in {258: 8, 259: 7, 262: 6, 277: 3, 296: 3}.items()}
        entries |= {282: (5, 1, extra), 283: (5, 1, extra), 65424: (9, 1, 0)}
        entries |= {65421: (11, 1, int(np.float32(lens).view("<u4")))}
        entries |= {65426: (4, len(restarts), extra + 8)} if pixels is SOURCE else {}
        file[pointer : pointer + 8] = len(file).to_bytes(8, "little")
        table = np.array([(tag, *entries[tag]) for tag in sorted(entries)], "<u2,<u2,<u4,<u4")
        file += len(table).to_bytes(2, "little") + table.tobytes()
        pointer, file = len(file), file + bytes(8 + 4 * len(table))
    (FOLDER / "hamamatsu.ndpi").write_bytes(file)
    as_openslide_reads("hamamatsu.ndpi")


def dicom(syntax: str, colours: str, frames: list[bytes], size: tuple[int, int] = (96, 80), **others: Any) -> bytes:
    """With little that is optional."""
    file, measures, shared = pydicom.Dataset(), pydicom.Dataset(), pydicom.Dataset()
    file.SOPClassUID, file.SOPInstanceUID = uid.VLWholeSlideMicroscopyImageStorage, "2.25.1"
    file.SeriesInstanceUID, file.PhotometricInterpretation, file.NumberOfFrames = "2.25.2", colours, len(frames)
    file.Rows, file.Columns, file.SamplesPerPixel, file.BitsAllocated = 32, 32, 3, 8
    file.TotalPixelMatrixColumns, file.TotalPixelMatrixRows = size
    measures.PixelSpacing, shared.PixelMeasuresSequence = [0.048 / size[0]] * 2, [measures]
    file.SharedFunctionalGroupsSequence = [shared]
    for keyword, value in others.items():
        setattr(file, keyword, value)
    is_native = syntax == uid.ExplicitVRLittleEndian
    file.add_new("PixelData", "OB", b"".join(frames) if is_native else encapsulate(frames, 2, has_bot=False))
    file["PixelData"].is_undefined_length = not is_native
    file.file_meta = pydicom.dataset.FileMetaDataset()
    file.file_meta.TransferSyntaxUID = uid.UID(syntax)
    stream = io.BytesIO()
    pydicom.dcmwrite(stream, file, enforce_file_format=True)
    return stream.getvalue()


def position(place: int) -> Any:
    frame, plane = pydicom.Dataset(), pydicom.Dataset()
    plane.ColumnPositionInTotalImagePixelMatrix = place % 3 * 32 + 1
    plane.RowPositionInTotalImagePixelMatrix = place // 3 * 32 + 1
    frame.PlanePositionSlideSequence = [plane]
    return frame


def dicoms() -> None:
    def j2k(pixels: Any, transform: bool) -> bytes:
        return bytes(imagecodecs.jpeg2k_encode(pixels, codecformat="j2k", reversible=True, mct=transform))

    def unmarked(pixels: Any) -> bytes:
        """RGB with nothing to say so, as in Aperio's tiles."""
        stream = re.sub(b"\xff\xee\0\x0eAdobe.{7}", b"", jpeg(pixels, keep_rgb=True), count=1, flags=re.S)
        return re.sub(b"\x03R(..?)G(..?)B", b"\x03\x01\\1\x02\\2\x03", stream, count=2, flags=re.S)

    full, lossy, shuffled = tiles(SOURCE), uid.JPEGBaseline8Bit, [8, 2, 4, 0, 6, 1, 7, 3, 5]
    ycbcr = tiles(np.asarray(Image.fromarray(SOURCE).convert("YCbCr")))
    planar = [np.moveaxis(full[place], -1, 0).tobytes() for place in shuffled]
    sparse: dict[str, Any] = {
        "PlanarConfiguration": 1,
        "PerFrameFunctionalGroupsSequence": [position(place) for place in shuffled],
    }
    for name, file in {
        "rgb_unmarked": dicom(lossy, "RGB", [unmarked(tile) for tile in full]),
        "ycbcr_tagged_rgb": dicom(lossy, "RGB", [jpeg(tile, subsampling=0) for tile in full]),
        "rgb_tagged_ycbcr": dicom(lossy, "YBR_FULL_422", [jpeg(tile, keep_rgb=True) for tile in full]),
        "j2k_own_transform": dicom(uid.JPEG2000Lossless, "YBR_RCT", [j2k(tile, True) for tile in full]),
        "j2k_no_transform": dicom(uid.JPEG2000Lossless, "YBR_ICT", [j2k(tile, False) for tile in ycbcr]),
        "sparse_planar": dicom(uid.ExplicitVRLittleEndian, "RGB", planar, **sparse),
    }.items():
        (FOLDER / f"{name}.dcm").write_bytes(file)
    streams = [jpeg(tile) for tile in full]
    with zipfile.ZipFile(FOLDER / "series.zip", "w") as series:
        files = [dicom(lossy, "YBR_FULL_422", [jpeg(tile) for tile in tiles(HALF)], (48, 40))]
        files += [dicom(lossy, "RGB", [jpeg(tiles(LABEL)[0])], (24, 20), ImageType=["DERIVED", "PRIMARY", "LABEL"])]
        for first, end in (4, 9), (0, 4):
            part = {"ConcatenationUID": "2.25.3", "ConcatenationFrameOffsetNumber": first}
            files += [dicom(lossy, "YBR_FULL_422", streams[first:end], (96, 80), **part)]
        for n, file in enumerate(files):
            series.writestr(zipfile.ZipInfo(f"{n}.dcm"), file, [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED][n % 2])


if __name__ == "__main__":
    Image.fromarray(SOURCE).save(FOLDER / "source.png", optimize=True)
    tiffs()
    leica()
    hamamatsu()
    dicoms()
