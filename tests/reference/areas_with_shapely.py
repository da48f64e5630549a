"""Prints tests/reference/annotation_areas.csv: each layer's area in the shared annotation files, by shapely 2.

PEERS/classic/bin/python -m pip install --no-deps shapely
PEERS/classic/bin/python tests/reference/areas_with_shapely.py
"""

import json
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import shapely
from shapely import affinity, geometry

FOLDER = Path(__file__).resolve().parents[3] / "shared/data/pathology/annotations"


def outline(region: ElementTree.Element) -> Any:
    points = [(float(vertex.attrib["X"]), float(vertex.attrib["Y"])) for vertex in region.findall("Vertices/*")]
    if region.get("Type") in ("Pin", "Ruler") or region.get("HasEndcaps") == "1":
        return shapely.Polygon()
    if len(points) > 2:
        return shapely.make_valid(shapely.Polygon(points))
    (left, top), (right, bottom) = points
    if region.get("Type") == "Rectangle":
        return shapely.box(left, top, right, bottom)
    circle = shapely.Point((left + right) / 2, (top + bottom) / 2).buffer(0.5, quad_segs=4096)
    return affinity.scale(circle, right - left, bottom - top)


def areas(path: Path) -> list[float]:
    if path.suffix == ".geojson":
        found = json.loads(path.read_text())
        features = found if isinstance(found, list) else found.get("features", [found])
        return [shapely.union_all([geometry.shape(feature["geometry"]) for feature in features]).area]
    layers = []
    for layer in ElementTree.parse(path).findall("Annotation"):
        regions = [layer.findall(f"Regions/Region[@NegativeROA='{flag}']") for flag in "01"]
        drawn, cut = (shapely.union_all([outline(region) for region in kind]) for kind in regions)
        layers.append(drawn.difference(cut).area)
    return [area for area in layers if area]


print("file,area")
for file in sorted(FOLDER.iterdir()):
    for area in areas(file):
        print(f"{file.name},{area:.10g}")
