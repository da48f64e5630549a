"""Writes services/radiology/fixtures: synthetic scans with pyradiomics' values, and one slice in each transfer syntax.

PEERS/classic/bin/python -m pip install --no-deps pydicom==3.0.2 imagecodecs==2026.3.6
PEERS/classic/bin/python tests/reference/make_radiology_fixtures.py
"""

import json
from pathlib import Path
from typing import Any

# First, because it configures NumPy.
import pyradiomics_parity as parity

# isort: split
import imagecodecs
import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom import uid
from pydicom.encaps import encapsulate

FOLDER = Path(__file__).resolve().parents[2] / "services/radiology/fixtures"
STANDARD = {
    "imageType": {name: {} for name in parity.ALL_TYPES},
    "setting": {"resampledPixelSpacing": [1, 1, 1], "binWidth": 20},
}
FEW = {"shape": None, "firstorder": None, "glcm": ["Contrast", "MCC"], "glszm": ["ZoneEntropy"]}
TYPES = {
    "Original": {},
    "LoG": {"sigma": [1, 2.5]},
    "Wavelet": {"binCount": 16},
    "Square": {},
    "LBP2D": {},
    "LBP3D": {},
}
# Spacing, origin, voxel type and parameters.
SCANS: dict[str, tuple[list[float], list[float], str, dict[str, Any]]] = {
    "on_voxel_centres": ([1, 1, 5], [-31.4, 12.7, -88.3], "int16", STANDARD),
    "between_slices": ([0.7, 0.7, 2.5], [-150.2, -7.9, -3.3], "int16", STANDARD),
    "fractional": (
        [0.8, 0.8, 1.5],
        [0, 0, 0],
        "float32",
        {
            "imageType": TYPES,
            "featureClass": FEW,
            "setting": {"resampledPixelSpacing": [1.25, 1.25, 0], "interpolator": "sitkLinear", "padDistance": 2},
        },
    ),
    "not_resampled": (
        [0.9, 0.9, 3],
        [0, 0, 0],
        "int16",
        {
            "imageType": TYPES,
            "featureClass": FEW,
            "setting": {"wavelet": "db2", "voxelArrayShift": 1000, "resegmentRange": [-300, 200], "binWidth": 7.5},
        },
    ),
}


def scans() -> None:
    for seed, (name, (spacing, origin, kind, parameters)) in enumerate(SCANS.items()):
        random, shape = np.random.default_rng(seed), (11, 32, 35)
        values = parity.synthetic(random, shape).clip(-1350, 250)
        values = (values + random.integers(0, 4, shape) / 4).astype(kind) if kind == "float32" else values
        paths = [str(FOLDER / f"{name}{end}") for end in (".nrrd", "_mask.nrrd", ".json")]
        for voxels, path in zip((values, parity.lesion(random, shape)), paths, strict=False):
            sitk.WriteImage(parity.image(voxels, spacing, origin), path, useCompression=True)
        Path(paths[2]).write_text(json.dumps(parameters) + "\n")
        lines = (f"{feature},{value:.9g}\n" for feature, value in parity.pyradiomics(*paths).items())
        (FOLDER / f"{name}.csv").write_text("".join(lines))


def slice_file(name: str, syntax: str, pixels: Any, stream: bytes | None = None, decoded: Any = None) -> None:
    """`NAME.i16` holds what another library decodes from a lossy file."""
    file = pydicom.Dataset()
    file.SOPClassUID, file.SOPInstanceUID, file.Modality = uid.CTImageStorage, "2.25.1", "CT"
    file.ImagePositionPatient, file.ImageOrientationPatient = [0, 0, 0], [1, 0, 0, 0, 1, 0]
    file.PixelSpacing, file.SliceThickness = [1, 1], 1
    file.set_pixel_data(pixels, "MONOCHROME2", 8 if pixels.itemsize == 1 else 12, generate_instance_uid=False)
    if syntax == uid.RLELossless:
        file.compress(syntax, generate_instance_uid=False)
    elif syntax == uid.ExplicitVRBigEndian:
        file.PixelData = pixels.byteswap().tobytes()
    elif stream:
        file.PixelData = encapsulate([bytes(stream)], fragments_per_frame=2)
        file["PixelData"].VR, file["PixelData"].is_undefined_length = "OB", True
    file.file_meta.TransferSyntaxUID = uid.UID(syntax)
    pydicom.dcmwrite(FOLDER / f"{name}.dcm", file, enforce_file_format=True)
    if decoded is not None:
        (FOLDER / f"{name}.i16").write_bytes(decoded.astype("<i2").tobytes())


def slices() -> None:
    """Signed, and 12 bits in 16: the case that decoders get wrong."""
    y, x = np.indices((16, 24))
    signed = ((x * 37 + y * y * 11 + x * y * 7) % 3000 - 1500).astype(np.int16)
    bits, unsigned = signed.view(np.uint16) & 0xFFF, (signed + 1500).astype(np.uint16)
    for name, syntax in [
        ("implicit", uid.ImplicitVRLittleEndian),
        ("big_endian", uid.ExplicitVRBigEndian),
        ("deflated", uid.DeflatedExplicitVRLittleEndian),
        ("rle", uid.RLELossless),
    ]:
        slice_file(name, syntax, signed)
    for name, syntax, stream in [
        (
            "jpeg_lossless",
            uid.JPEGLossless,
            imagecodecs.jpeg8_encode(bits, lossless=True, predictor=6, bitspersample=12),
        ),
        ("jpeg_ls", uid.JPEGLSLossless, imagecodecs.jpegls_encode(bits)),
        ("jpeg_2000", uid.JPEG2000Lossless, imagecodecs.jpeg2k_encode(signed, codecformat="j2k", bitspersample=12)),
        ("jpeg_2000_unsigned_stream", uid.JPEG2000Lossless, imagecodecs.jpeg2k_encode(bits, bitspersample=12)),
    ]:
        slice_file(name, syntax, signed, stream)
    small = (unsigned // 12).astype(np.uint8)
    for name, syntax, pixels, encoded, decode in [
        ("jpeg_8", uid.JPEGBaseline8Bit, small, imagecodecs.jpeg8_encode(small, 90), imagecodecs.jpeg8_decode),
        ("jpeg_12", uid.JPEGExtended12Bit, unsigned, imagecodecs.jpeg8_encode(unsigned, 90), imagecodecs.jpeg8_decode),
        (
            "jpeg_ls_near",
            uid.JPEGLSNearLossless,
            unsigned,
            imagecodecs.jpegls_encode(unsigned, 3),
            imagecodecs.jpegls_decode,
        ),
    ]:
        slice_file(name, syntax, pixels, encoded, decode(encoded))


if __name__ == "__main__":
    scans()
    slices()
