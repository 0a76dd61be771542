"""JAX compiles a function with a matrix product for the GPU."""

import jax
import numpy as np

x = np.random.default_rng(0).integers(-9, 9, (32, 32)).astype(np.float32)
result = jax.jit(lambda x: (x @ (x + 1)).sum(axis=0))(x)
assert result.device.platform == "gpu"
np.testing.assert_array_equal(result, (x @ (x + 1)).sum(axis=0))
