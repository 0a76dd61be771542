"""numba-hip compiles a Python function, with a call of the device library, and launches it."""

import math

import numpy as np
from numba import hip


@hip.jit
def root(x, y):
    i = hip.grid(1)
    if i < x.size:
        y[i] = math.sqrt(x[i])


expected = np.arange(1000, dtype=np.float32)
result = hip.device_array_like(expected)
root[4, 256](hip.to_device(expected**2), result)
np.testing.assert_allclose(result.copy_to_host(), expected, rtol=1e-6)
