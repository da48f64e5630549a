"""Prints services/lib/radiomics/src/filters/lbp_sphere.txt: the numbers that pyradiomics' LBP3D works with.

    PEERS/classic/bin/python tests/reference/measure_lbp_sphere.py

Each line is a vertex of trimesh's icosphere, in its order: the offset along x, y and z, then SciPy's harmonic of
degree 1 and order -1 (real and imaginary parts) and of order 0. Order 1 is the negated conjugate of order -1.
"""

import os

# NumPy's AVX-512 logarithm and angles differ from the C library's in the last bit, and that moves some features.
os.environ["NPY_DISABLE_CPU_FEATURES"] = "AVX512F AVX512CD AVX512_SKX AVX512_CLX AVX512_CNL AVX512_ICL"

import numpy as np
from scipy.special import sph_harm
from trimesh.creation import icosphere

vertices = np.array(icosphere(1, 1).vertices)
# pyradiomics applies the sphere's axes to z, y and x, and gives SciPy each angle in the other's place.
angles = np.arccos(vertices[:, 2]), np.arctan2(vertices[:, 1], vertices[:, 0])
below, level, above = (sph_harm(order, 1, *angles) for order in (-1, 0, 1))
assert (above == -below.conj()).all() and not level.imag.any()
for row in np.column_stack([vertices[:, ::-1], below.real, below.imag, level.real]):
    print(*row.tolist())
