"""CuPy compiles an elementwise kernel and a reduction, and calls rocBLAS."""

import cupy
import numpy as np

x = np.random.default_rng(0).integers(-9, 9, (32, 32)).astype(np.float32)
on_gpu = cupy.asarray(x)
np.testing.assert_array_equal((on_gpu @ (on_gpu + 1)).sum(axis=0).get(), (x @ (x + 1)).sum(axis=0))
