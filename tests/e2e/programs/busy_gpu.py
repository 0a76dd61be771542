"""Keeps the second GPU busy, and prints as JSON what amdsmi and the tools see meanwhile and afterwards.
Argument: the path of python_extension."""

import ctypes
import json
import os
import subprocess
import sys
import time

import amdsmi


def read(handle):
    junction = (amdsmi.AmdSmiTemperatureType.JUNCTION, amdsmi.AmdSmiTemperatureMetric.CURRENT)
    return {
        "busy": amdsmi.amdsmi_get_gpu_activity(handle)["gfx_activity"],
        "watts": amdsmi.amdsmi_get_power_info(handle)["average_socket_power"],
        "celsius": amdsmi.amdsmi_get_temp_metric(handle, *junction),
        "energy": amdsmi.amdsmi_get_energy_count(handle)["energy_accumulator"],
    }


def read_when(condition):
    while not condition((gpus := [read(handle) for handle in handles])[1]["busy"]):
        time.sleep(0.05)
    return gpus


hip, flag = ctypes.CDLL("libamdhip64.so"), ctypes.POINTER(ctypes.c_int)()
assert hip.hipSetDevice(1) == 0
assert hip.hipHostMalloc(ctypes.byref(flag), ctypes.c_size_t(4), 0) == 0
flag[0] = 0
ctypes.CDLL(sys.argv[1]).wait_for(flag)
amdsmi.amdsmi_init()
handles = amdsmi.amdsmi_get_processor_handles()
seen = {"pid": os.getpid(), "during": read_when(lambda busy: busy >= 50)}
seen["rocm-smi"] = json.loads(subprocess.check_output(["rocm-smi", "-u", "-t", "-P", "--json"]))
seen["processes"] = subprocess.check_output(["amd-smi", "process", "--gpu", "1"], text=True)
flag[0] = 1
assert hip.hipDeviceSynchronize() == 0
seen["after"] = read_when(lambda busy: busy == 0)
print(json.dumps(seen))
