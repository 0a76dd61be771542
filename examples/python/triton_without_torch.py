"""Lets Triton launch kernels on hip.DeviceArray.

Triton's AMD back end compiles and launches by itself, and asks PyTorch only for the device and the stream.
"""

import hip
import triton
from triton.backends.amd.driver import HIPDriver, HIPLauncher, HIPUtils

NULL_STREAM = 0


class Driver(HIPDriver):
    def __init__(self) -> None:
        self.utils = HIPUtils()
        self.launcher_cls = HIPLauncher
        self.get_current_device = hip.current_device
        self.set_current_device = hip.set_device
        self.get_current_stream = lambda device: NULL_STREAM


def activate() -> str:
    """Returns the GPU's target, such as gfx950."""
    triton.runtime.driver.set_active(Driver())
    return str(triton.runtime.driver.active.get_current_target().arch)
