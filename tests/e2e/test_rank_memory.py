"""What a large library's code and RCCL's start cost in each rank."""

import json

import pytest
from findings import recorded
from harness import BUILD, in_sdk, morgana, on_gpu

TEXT_MIB = 66
LIBRARY = rf"""#include <hip/hip_runtime.h>
__device__ int answers[2] = {{42, 43}};
__global__ void padding() {{ asm volatile(".fill {TEXT_MIB << 18}, 4, 0xbf800000"); }}
__global__ void fetch(int *out, int gpu) {{ *out = answers[gpu]; }}
extern "C" int answer(int gpu, int offset) {{
    int *out, value;
    if (hipSetDevice(gpu) || hipMalloc(&out, sizeof *out)) return -1;
    fetch<<<1, 1>>>(out + offset, gpu);
    return hipMemcpy(&value, out, sizeof value, hipMemcpyDeviceToHost) ? -2 : value;
}}
"""


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """A Python line that loads a library with many instructions, and an environment with a cache for it."""
    directory = tmp_path_factory.mktemp("large")
    (directory / "large.hip").write_text(LIBRARY)
    flags = ["-g", "--offload-arch=gfx950", "--offload-compress", "--offload-compression-level=1"]
    in_sdk("hipcc", "-shared", "-fPIC", *flags, "large.hip", "-o", "liblarge.so", cwd=directory)
    sdk = json.loads(morgana("sdk", "status", "--json").stdout)["directory"]
    load = f"import ctypes; answer = ctypes.CDLL('{directory}/liblarge.so').answer\n"
    return load, {"XDG_CACHE_HOME": directory, "MORGANA_SDK": sdk}


def test_a_large_library_runs_on_each_gpu_with_no_copy_of_its_instructions(large):
    load, env = large
    script = f"""{load}
def private_kib():
    lines = open("/proc/self/status")
    return sum(int(line.split()[1]) for line in lines if line.startswith(("RssAnon", "RssShmem")))
first = answer(0, 0)
before = private_kib()
print(first, answer(1, 0), private_kib() - before)
"""
    result = on_gpu("python3", "-c", script, flags=["--gpus-per-node", 2], env=env)
    first, second, growth_kib = map(int, result.stdout.split())
    assert (first, second) == (42, 43)
    assert growth_kib < TEXT_MIB << 10


@pytest.mark.parametrize("cache", ["plain", "with a space"])
def test_a_finding_in_a_large_library_has_its_source_line(large, tmp_path, cache):
    load, env = large
    env = env if cache == "plain" else env | {"XDG_CACHE_HOME": tmp_path / cache}
    command = ("python3", "-c", f"{load}answer(0, 1)")
    outcome = recorded(tmp_path, *command, flags=("--check", "memory"), status=1, env=env)
    site = outcome.only("out-of-bounds")["sites"][0]
    assert site["source"].startswith("large.hip:4") and "store" in site["instruction"]


def test_a_rank_never_holds_rccls_code_or_its_empty_tables():
    """RCCL's instructions are 119 MiB, and its tables 204 MiB for two ranks."""
    script = (
        "import resource, subprocess, sys\n"
        "subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)\n"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    flags = ["--nproc-per-node", 2, "--env", "DDP_STEPS=1", "--engine", "interp"]
    result = on_gpu("python3", "-c", script, BUILD / "examples" / "ddp_mlp", flags=flags)
    peaks = [int(line.split()[-1]) for line in result.stdout.splitlines()]
    assert len(peaks) == 2 and max(peaks) < 300 << 10
