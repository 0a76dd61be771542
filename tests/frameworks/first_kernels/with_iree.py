"""IREE compiles a matrix product for gfx942 and runs it with its HIP driver."""

import numpy as np
from iree import compiler, runtime

MODULE = """
func.func @product(%a: tensor<64x32xf32>, %b: tensor<32x48xf32>, %c: tensor<64x48xf32>) -> tensor<64x48xf32> {
  %d = linalg.matmul ins(%a, %b : tensor<64x32xf32>, tensor<32x48xf32>)
                     outs(%c : tensor<64x48xf32>) -> tensor<64x48xf32>
  return %d : tensor<64x48xf32>
}
"""

binary = compiler.compile_str(
    MODULE, extra_args=["--iree-hal-target-device=hip", "--iree-rocm-target=gfx942"]
)
module = runtime.load_vm_flatbuffer(binary, driver="hip")
random = np.random.default_rng(0)
a, b, c = (random.integers(-9, 9, shape).astype(np.float32) for shape in [(64, 32), (32, 48), (64, 48)])
np.testing.assert_array_equal(module.product(a, b, c).to_host(), a @ b + c)
