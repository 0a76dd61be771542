"""Loads each code object from one buffer, which it clears before it launches the kernel `overrun`."""

import ctypes
import sys
from ctypes import byref, c_size_t, c_void_p
from pathlib import Path

hip = ctypes.CDLL("libamdhip64.so")
buffer = ctypes.create_string_buffer(1 << 20)
module, kernel, values = c_void_p(), c_void_p(), c_void_p()
assert hip.hipMalloc(byref(values), c_size_t(4)) == 0
for path in sys.argv[1:]:
    buffer.raw = Path(path).read_bytes()
    assert hip.hipModuleLoadData(byref(module), buffer) == 0
    assert hip.hipModuleGetFunction(byref(kernel), module, b"overrun") == 0
    ctypes.memset(buffer, 0, len(buffer))
    arguments = (c_void_p * 1)(ctypes.addressof(values))
    assert hip.hipModuleLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, None, arguments, None) == 0
    assert hip.hipDeviceSynchronize() == 0
