"""Prints services/lib/radiomics/src/shape/cube_triangles.txt.

Marching cubes leaves open how a cube's polygons are cut into triangles, and the cut changes area and volume. For each
of the 256 cubes this tries every cut and keeps the one whose area and signed volume pyradiomics reports.
"""

import itertools
from collections.abc import Iterator

import numpy as np
from radiomics import cShape

Triangle = tuple[int, int, int]


# Unequal and unrelated, so that two different cuts cannot have the same area by symmetry.
SPACING = np.array([0.83, 1.31, 2.17])
# Corner c is at (c & 1, c >> 1 & 1, c >> 2). Edge e runs along axis e // 4.
CORNERS = np.array([[c & 1, c >> 1 & 1, c >> 2] for c in range(8)], dtype=float)
EDGES = [(c, c | 1 << axis) for axis in range(3) for c in range(8) if not c >> axis & 1]


def faces() -> Iterator[list[int]]:
    """Each face's corners, anticlockwise from outside."""
    for axis, side in itertools.product(range(3), range(2)):
        u, v = 1 << (axis + 1) % 3, 1 << (axis + 2) % 3
        ring = [side << axis | offset for offset in (0, u, u | v, v)]
        yield ring if side else ring[::-1]


def face_segments(cube: int, ring: list[int]) -> list[list[tuple[int, int]]]:
    """The one or two ways in which the surface can cross a face, as directed pairs of edges."""
    sides = zip(ring, ring[1:] + ring[:1], strict=True)
    crossed = [(a, b) for a, b in sides if (cube >> a ^ cube >> b) & 1]
    edges = [EDGES.index((min(side), max(side))) for side in crossed]
    entering = [place for place, (_, b) in enumerate(crossed) if cube >> b & 1]
    return [[(edges[p], edges[(p + step) % len(edges)]) for p in entering] for step in (1, -1)[: 1 + len(edges) // 4]]


def cuts(polygon: list[int]) -> Iterator[list[Triangle]]:
    if len(polygon) < 3:
        yield []
    for apex in range(1, len(polygon) - 1):
        for left, right in itertools.product(cuts(polygon[: apex + 1]), cuts(polygon[apex:])):
            yield [(polygon[0], polygon[apex], polygon[-1]), *left, *right]


def meshes(cube: int) -> Iterator[list[Triangle]]:
    for choice in itertools.product(*(face_segments(cube, ring) for ring in faces())):
        following = dict(segment for face in choice for segment in face)
        polygons = []
        while following:
            polygon = [min(following)]
            while (edge := following.pop(polygon[-1])) != polygon[0]:
                polygon.append(edge)
            polygons.append(polygon)
        if all(len(polygon) <= 7 for polygon in polygons):
            for parts in itertools.product(*map(cuts, polygons)):
                yield [triangle for part in parts for triangle in part]


def area_and_volume(mesh: list[Triangle]) -> tuple[float, float]:
    total = np.zeros(2)
    for triangle in mesh:
        a, b, c = (CORNERS[list(EDGES[edge])].mean(axis=0) * SPACING for edge in triangle)
        total += np.linalg.norm(np.cross(b - a, c - a)) / 2, a @ np.cross(b, c) / 6
    return total[0], total[1]


def main() -> None:
    for cube in range(256):
        mask = np.array([cube >> corner & 1 for corner in range(8)], dtype=np.int8).reshape(2, 2, 2)
        measured = cShape.calculate_coefficients(mask, SPACING[::-1].copy())[:2]
        mesh = next(mesh for mesh in meshes(cube) if np.allclose(area_and_volume(mesh), measured, rtol=0, atol=1e-12))
        print(" ".join([f"{cube}:", *("".join(f"{edge:x}" for edge in triangle) for triangle in mesh)]))


if __name__ == "__main__":
    main()
