"""Reads, plans, multiplies and solves, on a GPU if there is one."""

import sys

import numpy as np
import sparsa

A = sparsa.read(sys.argv[1], next((device for device in sparsa.devices() if device.is_gpu), "cpu"))
P = sparsa.plan(A)
result = sparsa.solve.cg(P, P @ np.ones(A.shape[1]))
assert result.converged
np.testing.assert_allclose(result.x, 1, atol=1e-5)
