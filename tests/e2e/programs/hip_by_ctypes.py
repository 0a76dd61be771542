"""Allocates and fills through ctypes, with ROCm outside the global scope. Argument: the excess in bytes."""

import ctypes
import sys
from ctypes import byref, c_size_t, c_void_p

hip = ctypes.CDLL("libamdhip64.so")
excess = int(sys.argv[1])
plain, pooled = c_void_p(), c_void_p()
assert hip.hipMalloc(byref(plain), c_size_t(100)) == 0
hip.hipMemset(plain, 0, c_size_t(100 + excess))
for _ in range(8):  # Blocks are reused while their frees are still queued.
    assert hip.hipMallocAsync(byref(pooled), c_size_t(512), None) == 0
    hip.hipMemsetAsync(pooled, 0, c_size_t(512 + excess), None)
    assert hip.hipFreeAsync(pooled, None) == 0
assert hip.hipFree(plain) == 0
