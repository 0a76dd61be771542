"""FlyDSL compiles a kernel with MLIR. It gets plain pointers, since PyPI's PyTorch has no ROCm."""

import ctypes

import flydsl.compiler as flyc
import flydsl.expr as fx
import numpy as np

BLOCKS, THREADS = 4, 64
hip = ctypes.CDLL("libamdhip64.so.7")


@flyc.kernel
def square(x: fx.Pointer):
    i = fx.block_idx.x * THREADS + fx.thread_idx.x
    x[i] = x[i] * x[i]


@flyc.jit
def launch(x: fx.Pointer):
    square(x).launch(grid=(BLOCKS, 1, 1), block=(THREADS, 1, 1))


x = np.arange(BLOCKS * THREADS, dtype=np.float32)
address = ctypes.c_void_p()
assert hip.hipMallocManaged(ctypes.byref(address), ctypes.c_size_t(x.nbytes), 1) == 0
shared = np.ctypeslib.as_array(ctypes.cast(address, ctypes.POINTER(ctypes.c_float)), x.shape)
shared[:] = x
launch(flyc.from_c_void_p(fx.Float32, address))
assert hip.hipDeviceSynchronize() == 0
np.testing.assert_array_equal(shared, x * x)
