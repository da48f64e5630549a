"""CT features beside pyradiomics, rustradiomics and pictologics."""

from pathlib import Path

import numpy as np
import SimpleITK as sitk
from timing import DATA, IMMUNOFUSE, PEERS, TIME_PEER, Arguments, ours, peak_megabytes, peer, report, speed_up

CASES, PHANTOM = DATA / "radiology/cases", DATA / "radiology/ibsi1/ct_phantom"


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


def run(scratch: Path) -> None:
    series = sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(PHANTOM / "dicom"))
    sitk.WriteImage(sitk.ReadImage(series), str(scratch / "phantom.nii.gz"))
    inputs = {
        "6 cm³": [CASES / f"cancerdata_pat2/{name}.nrrd" for name in ("image", "mask")],
        "157 cm³": [CASES / f"lung1_001/{name}.nii.gz" for name in ("image", "mask")],
        "359 cm³": [scratch / "phantom.nii.gz", PHANTOM / "mask.nii.gz"],
        "157 cm³ in 512 x 512 x 300": full_size_chest(scratch),
    }
    for recipe in "original-107", "all-1688":
        settings = DATA / f"radiology/settings/{recipe.replace('-', '_')}.yaml"
        for name, files in inputs.items():
            engines = {"rustradiomics": "fast", "pyradiomics": "classic"}
            peers = {engine: peer(place, [TIME_PEER, engine, settings, *files]) for engine, place in engines.items()}
            if recipe == "original-107":
                peers = {"pictologics": peer("fast", [TIME_PEER, "pictologics", *files]), **peers}
            command: Arguments = ["features", "ct", *files, "--recipe", recipe]
            report(f"`{recipe}`, {name}", ours(command), peers, speed_up(command))

    others: dict[str, Arguments] = {
        "`all-1688`, 359 cm³ from DICOM and RTSTRUCT": ["ct", PHANTOM / "dicom", PHANTOM / "rtstruct.dcm"],
        "`all-1688`, 157 cm³ and ten perturbations": ["ct", *inputs["157 cm³"], "--perturbations=10"],
    }
    for name, arguments in others.items():
        command = ["features", *arguments, "--recipe=all-1688"]
        report(name, ours(command), None, speed_up(command, 3))
    command = ["features", "lungs", scratch / "chest.nii.gz", "--volumes", scratch / "lungs"]
    report(
        "Lungs, their 107 features and the three-window volume, 512 x 512 x 300",
        ours(command, 2),
        None,
        speed_up(command, 2),
    )

    theirs = peak_megabytes([PEERS / "fast/bin/python", TIME_PEER, "rustradiomics", settings, *inputs["359 cm³"]])
    megabytes = peak_megabytes([IMMUNOFUSE, "features", "ct", *inputs["359 cm³"], "--recipe=all-1688", "--threads=1"])
    print(f"Peak memory for `all-1688` on 359 cm³: {megabytes:.0f} MB, and {theirs:.0f} MB for rustradiomics")
