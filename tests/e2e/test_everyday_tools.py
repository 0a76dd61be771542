"""What rocm-smi, amd-smi and lspci show, and what morgana says of leaks and slow runs."""

import json
import os
import pty
import re
import sys

import pytest
from harness import INSTALL_TIME_LIMIT, MORGANA, ROOT, finish, morgana, on_gpu, program, start

PROGRAMS = ROOT / "tests" / "e2e" / "programs"
SHARE_AND_FREE = """
import ctypes
hip, buffer, handle = ctypes.CDLL("libamdhip64.so"), ctypes.c_void_p(), ctypes.create_string_buffer(64)
assert hip.hipMalloc(ctypes.byref(buffer), ctypes.c_size_t(2 << 30)) != 0
for count in range(8):
    if hip.hipMalloc(ctypes.byref(buffer), ctypes.c_size_t(256 << 20)):
        break
    assert hip.hipIpcGetMemHandle(handle, buffer) == 0
    assert hip.hipFree(buffer) == 0
print(count)
"""
LAUNCHES_FOR_EVER = """
import ctypes, sys
library = ctypes.CDLL(sys.argv[1])
library.allocate.restype = ctypes.c_void_p
values = ctypes.c_void_p(library.allocate(ctypes.c_size_t(4096)))
while True:
    library.double_values(values, ctypes.c_size_t(1024))
"""


def test_a_busy_gpu_shows_as_busy_with_its_process():
    result = on_gpu(
        "python3", PROGRAMS / "busy_gpu.py", program("python_extension"), flags=["--gpus-per-node", 2]
    )
    assert result.stderr == ""
    seen = json.loads(result.stdout)
    (idle, busy), (_, rested) = seen["during"], seen["after"]
    cap = json.loads((ROOT / "profiles" / "mi350x.json").read_text())["power_cap_watts"]
    assert idle["busy"] == 0 and busy["busy"] <= 100
    assert 0 < idle["watts"] == rested["watts"] < busy["watts"] <= cap
    assert 20 < idle["celsius"] == rested["celsius"] < busy["celsius"] < 100
    assert idle["energy"] < busy["energy"] < rested["energy"]
    assert f"PID: {seen['pid']}\n" in seen["processes"]

    idle, busy = seen["rocm-smi"].values()
    assert idle["GPU use (%)"] == "0" != busy["GPU use (%)"]
    for name in ("Temperature (Sensor junction) (C)", "Average Graphics Package Power (W)"):
        assert 0 < float(idle[name]) < float(busy[name])


def test_proc_names_the_device_files():
    script = "import os\nfor path in '/dev/kfd', '/dev/dri/renderD128', '/dev/dri/card0':\n"
    script += "    assert os.readlink(f'/proc/{os.getpid()}/fd/{os.open(path, os.O_RDWR)}') == path"
    morgana("run", "--", sys.executable, "-c", script)


def test_running_out_of_memory_through_rocrs_leak_names_the_cure():
    flags = ["--vram", "1G"]
    leaking = on_gpu("python3", "-c", SHARE_AND_FREE, flags=flags)
    assert leaking.stdout == "4\n"
    assert leaking.stderr.count("ROCr holds 1024 MiB") == leaking.stderr.count("morgana:") == 1
    [cure] = re.findall(r"HSA_\w+=1", leaking.stderr)
    cured = on_gpu("python3", "-c", SHARE_AND_FREE, flags=[*flags, "--env", cure])
    assert (cured.stdout, cured.stderr) == ("7\n", "")


@pytest.mark.conformance
def test_lspci_lists_the_gpus():
    morgana("sdk", "install", "pciutils", timeout=INSTALL_TIME_LIMIT)
    listing = on_gpu("lspci", flags=["--profile", "mi300x", "--gpus-per-node", 3]).stdout
    assert listing.count("[Instinct MI300X]") == 3


@pytest.mark.conformance
@pytest.mark.parametrize("cause", ["--check", "a compiler"])
def test_a_slow_run_says_why_on_a_terminal(cause, tmp_path):
    script, flags = LAUNCHES_FOR_EVER, ["--check", "memory"]
    if cause == "a compiler":
        (tmp_path / "clang").symlink_to("/bin/sleep")
        script, flags = f"import subprocess; subprocess.Popen(['{tmp_path}/clang', '100']){script}", []
    terminal, its_other_end = pty.openpty()
    command = ["python3", "-c", script, program("python_extension")]
    run = start(MORGANA, "run", "--sdk", "--timeout", 90, *flags, "--", *command, stderr=its_other_end)
    os.close(its_other_end)
    with os.fdopen(terminal) as screen:
        first_line = screen.readline()
        run.terminate()
        finish(run, status=None)
    assert "this takes a while" in first_line and cause in first_line
