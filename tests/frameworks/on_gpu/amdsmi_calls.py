"""Asks amdsmi what torch.cuda asks it, in that order, and prints the answers for each GPU as JSON."""

import ctypes
import json
import os

import amdsmi

GIB = 1 << 30


def count_devices():
    """torch.cuda.device_count() must not start HIP, so that the process can still fork and use it."""
    amdsmi.amdsmi_init()
    return amdsmi.amdsmi_get_processor_handles()


def in_a_child(function):
    if not (child := os.fork()):
        function()
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0


def allocate_on_the_last_gpu():
    hip = ctypes.CDLL("libamdhip64.so")
    assert hip.hipSetDevice(len(handles) - 1) == 0
    assert hip.hipMalloc(ctypes.byref(ctypes.c_void_p()), ctypes.c_size_t(3 * GIB)) == 0
    return hip


def describe(handle):
    hip_index = amdsmi.amdsmi_get_gpu_enumeration_info(handle)["hip_id"]
    hip_uuid = ctypes.create_string_buffer(16)
    assert hip.hipDeviceGetUuid(hip_uuid, hip_index) == 0
    activity = amdsmi.amdsmi_get_gpu_activity(handle)
    return {
        "hip_index": hip_index,
        "hip_uuid": hip_uuid.raw.decode(),
        "serial": amdsmi.amdsmi_get_gpu_asic_info(handle)["asic_serial"],
        "used_gib": amdsmi.amdsmi_get_gpu_vram_usage(handle)["vram_used"] // 1024,
        "activity": [activity["gfx_activity"], activity["umc_activity"]],
        "watts": amdsmi.amdsmi_get_power_info(handle)["average_socket_power"],
        "megahertz": amdsmi.amdsmi_get_clock_info(handle, amdsmi.AmdSmiClkType.GFX)["clk"],
    }


handles = count_devices()
in_a_child(allocate_on_the_last_gpu)
hip = allocate_on_the_last_gpu()
print(json.dumps([describe(handle) for handle in handles]))
