"""TileLang compiles a tiled matrix product and gets TVM's arrays, since PyPI's PyTorch has no ROCm."""

import numpy as np
import tilelang
import tilelang.language as T
from tilelang import tvm

SIZE, TILE = 128, 64


@T.prim_func
def product(
    a: T.Tensor((SIZE, SIZE), "float16"),
    b: T.Tensor((SIZE, SIZE), "float16"),
    c: T.Tensor((SIZE, SIZE), "float32"),
):
    with T.Kernel(SIZE // TILE, SIZE // TILE, threads=256) as (column, row):
        left, right = T.alloc_shared((TILE, TILE), "float16"), T.alloc_shared((TILE, TILE), "float16")
        total = T.alloc_fragment((TILE, TILE), "float32")
        T.clear(total)
        for k in T.serial(SIZE // TILE):
            T.copy(a[row * TILE, k * TILE], left)
            T.copy(b[k * TILE, column * TILE], right)
            T.gemm(left, right, total)
        T.copy(total, c[row * TILE, column * TILE])


kernel = tilelang.compile(product, target={"kind": "hip", "mcpu": "gfx942"}, execution_backend="tvm_ffi")
a, b = np.random.default_rng(0).integers(-9, 9, (2, SIZE, SIZE)).astype(np.float16)
arrays = [tvm.runtime.tensor(x, tvm.rocm(0)) for x in (a, b, np.zeros((SIZE, SIZE), np.float32))]
kernel(*arrays)
np.testing.assert_array_equal(arrays[2].numpy(), a.astype(np.float32) @ b.astype(np.float32))
