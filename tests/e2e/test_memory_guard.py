"""A run that would exhaust the memory is stopped, and told what used it."""

import re

import pytest
from harness import MORGANA, execute, morgana, on_gpu

HOLD = "import os, time\nheld = b'x' * ((300 if os.environ['RANK'] == '1' else 1) << 20)\ntime.sleep(100)"
FILL_GPU = """
import ctypes, time
hip, buffer = ctypes.CDLL("libamdhip64.so.7"), ctypes.c_void_p()
assert hip.hipMalloc(ctypes.byref(buffer), ctypes.c_size_t(64 << 30)) == 0
assert hip.hipMemset(buffer, 1, ctypes.c_size_t(1 << 20)) == hip.hipDeviceSynchronize() == 0
time.sleep(0.3)
print("untouched memory is free", flush=True)
assert hip.hipMemset(buffer, 1, ctypes.c_size_t(600 << 20)) == hip.hipDeviceSynchronize() == 0
time.sleep(100)
"""


def test_the_rank_that_holds_the_memory_is_named():
    env = {"MORGANA_MEMORY_LIMIT": " 250 MiB\r"}
    stderr = morgana("run", "--nproc-per-node", 2, "--", "python3", "-c", HOLD, env=env, status=137).stderr
    assert re.match(
        r"morgana: out of memory: the run uses \d+ MiB, and MORGANA_MEMORY_LIMIT is 250 MiB\n", stderr
    )
    assert re.search(
        r"the largest is \d+ MiB in process \d+ \(python3\) of rank 1\n  give that process", stderr
    )


@pytest.mark.parametrize("mode", ["--daemon", "--in-process"])
def test_gpu_memory_counts_once_it_is_touched(mode):
    flags = [mode, "--env", "MORGANA_MEMORY_LIMIT=500M"]
    result = on_gpu("python3", "-c", FILL_GPU, flags=flags, status=137)
    assert result.stdout == "untouched memory is free\n"
    assert 250 < int(re.search(r"(\d+) MiB is GPU memory", result.stderr)[1]) < 650
    assert "set --vram" in result.stderr


def on_full_host(directory, total_mib, script, **options):
    """Runs where /proc/meminfo says that nothing is left."""
    (directory / "meminfo").write_text(f"MemTotal: {total_mib << 10} kB\nMemAvailable: 10240 kB\n")
    shell = (
        "unshare",
        "--map-root-user",
        "--mount",
        "sh",
        "-c",
        'mount --bind "$0" /proc/meminfo && exec "$@"',
    )
    return execute(*shell, directory / "meminfo", MORGANA, "run", "--", "python3", "-c", script, **options)


def test_a_full_host_stops_only_a_run_that_has_much_of_it(tmp_path):
    script = "import time; held = b'x' * (200 << 20); time.sleep({})"
    stderr = on_full_host(tmp_path, 1024, script.format(100), status=137).stderr
    assert re.match(
        r"morgana: out of memory: the run uses \d+ MiB of the host's 1.0 GiB, and 10 MiB is left\n", stderr
    )
    assert on_full_host(tmp_path, 16384, script.format(0.5)).stderr == ""
    assert on_full_host(tmp_path, 1024, script.format(0.5), env={"MORGANA_MEMORY_LIMIT": "none"}).stderr == ""


@pytest.mark.parametrize("setting", ["8", "lots", "-1G"])
def test_a_limit_that_is_no_size_is_refused(setting):
    stderr = morgana("run", "--", "true", env={"MORGANA_MEMORY_LIMIT": setting}, status=1).stderr
    assert f"MORGANA_MEMORY_LIMIT must be a size such as 8G, or none, and not '{setting}'" in stderr
