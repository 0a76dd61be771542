"""As much of HIP as it takes to keep numpy arrays on a GPU, through ctypes."""

import ctypes
import math
from ctypes import byref, c_int, c_size_t, c_void_p
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

MEMCPY_DEFAULT = 4

runtime = ctypes.CDLL("libamdhip64.so")
runtime.hipGetErrorName.restype = ctypes.c_char_p


def call(function: str, *arguments: object) -> None:
    if status := getattr(runtime, function)(*arguments):
        raise RuntimeError(f"{function} returned {runtime.hipGetErrorName(status).decode()}")


def current_device() -> int:
    device = c_int()
    call("hipGetDevice", byref(device))
    return device.value


def set_device(device: int) -> None:
    call("hipSetDevice", device)


def synchronize() -> None:
    call("hipDeviceSynchronize")


class DeviceArray:
    """A row-major array in the memory of the current GPU."""

    def __init__(self, shape: tuple[int, ...], dtype: DTypeLike) -> None:
        # Triton tells types apart by their hash, which numpy's types for FP8 share. Their names differ.
        self.dtype = np.dtype(dtype).name
        self.shape, self.size = shape, math.prod(shape)
        self.nbytes = self.size * np.dtype(dtype).itemsize
        self.pointer = c_void_p()
        call("hipMalloc", byref(self.pointer), c_size_t(self.nbytes))

    def __del__(self) -> None:
        runtime.hipFree(self.pointer)

    def data_ptr(self) -> int:
        """With `dtype`, this is what makes Triton take it for a tensor."""
        return self.pointer.value or 0

    def ptr_range(self) -> int:
        """Lets Triton use buffer instructions, as it does for PyTorch's tensors."""
        return self.nbytes

    def download(self) -> NDArray[Any]:
        values = np.empty(self.shape, self.dtype)
        call("hipMemcpy", c_void_p(values.ctypes.data), self.pointer, c_size_t(self.nbytes), MEMCPY_DEFAULT)
        return values


def upload(values: ArrayLike) -> DeviceArray:
    source = np.ascontiguousarray(values)
    array = DeviceArray(source.shape, source.dtype)
    call("hipMemcpy", array.pointer, c_void_p(source.ctypes.data), c_size_t(array.nbytes), MEMCPY_DEFAULT)
    return array
