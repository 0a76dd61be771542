"""What AMD's wheels of PyTorch do, and the build that tools/get-framework makes does not."""

import json
import re
import shutil
from pathlib import Path

import pytest
from harness import INSTALL_TIME_LIMIT, ROOT, in_sdk, morgana, on_gpu, program
from runs import by_rank

ON_GPU = Path(__file__).parent / "on_gpu"
EXAMPLE = ROOT / "examples" / "ddp_mlp" / "ddp_mlp.py"
TIME_LIMIT = 900

# What a wheel calls the libraries that it brings.
WHEEL_NAMES = {
    "libamdhip64.so.7": "libamdhip64.so",
    "libhsa-runtime64.so.1": "libhsa-runtime64.so",
    "librccl.so.1": "librccl.so",
    "librocm_smi64.so.7": "librocm_smi64.so",
    "libdrm.so.2": "librocm_sysdeps_drm.so.2",
    "libdrm_amdgpu.so.1": "librocm_sysdeps_drm_amdgpu.so.1",
}
LOAD_AND_RUN = """
import ctypes, os, sys
library = ctypes.CDLL(sys.argv[1], getattr(os, sys.argv[2]))
assert library.main(1, None) == 0
print(*{line.split()[-1] for line in open("/proc/self/maps") if ".so" in line})
"""


def run_ranks(*command):
    """Returns the output of each rank, having checked that it passed every case of communicators.hip."""
    ranks = by_rank(on_gpu(*command, flags=["--nproc-per-node", 2], timeout=TIME_LIMIT).stdout)
    for output in ranks.values():
        assert sum(line.endswith(" ok") for line in output) == 3
    return ranks[0], ranks[1]


def test_communicators():
    run_ranks(program("communicators"))


def test_amdsmi_calls():
    profile = json.loads((ROOT / "profiles" / "mi350x.json").read_text())
    gpus = json.loads(on_gpu("python3", ON_GPU / "amdsmi_calls.py", flags=["--gpus-per-node", 2]).stdout)
    assert [(gpu["hip_index"], gpu["used_gib"]) for gpu in gpus] == [(0, 0), (1, 3)]
    for gpu in gpus:
        assert gpu["serial"].lower() == "0x" + gpu["hip_uuid"]
        assert (gpu["activity"], gpu["watts"], gpu["megahertz"]) == (
            [0, 0],
            profile["power_cap_watts"] // 5,
            profile["engine_mhz"],
        )


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """communicators as a library, beside renamed copies of ROCm's libraries, found through $ORIGIN."""
    morgana("sdk", "install", "patchelf", timeout=INSTALL_TIME_LIMIT)
    directory = tmp_path_factory.mktemp("wheel")
    source = ROOT / "tests" / "e2e" / "programs" / "communicators.hip"
    flags = [
        "-std=c++17",
        "-O3",
        "-shared",
        "-fPIC",
        "--offload-arch=gfx950",
        "-I",
        ROOT / "examples" / "include",
    ]
    in_sdk("hipcc", *flags, source, "-lrccl", "-o", directory / "libcalls.so")
    for name, own_name in WHEEL_NAMES.items():
        in_sdk("cp", f"/usr/lib/x86_64-linux-gnu/{name}", directory / own_name)
    renames = [word for names in WHEEL_NAMES.items() for word in ("--replace-needed", *names)]
    for library in list(directory.iterdir()):
        in_sdk("patchelf", *renames, library)
        in_sdk("patchelf", "--set-soname", library.name, "--set-rpath", "$ORIGIN", library)
    yield directory
    shutil.rmtree(directory)


@pytest.mark.conformance
@pytest.mark.parametrize("mode", ["RTLD_LOCAL", "RTLD_GLOBAL"])
def test_calls_from_a_wheel_with_its_own_rocm(wheel, mode):
    for output in run_ranks("python3", "-c", LOAD_AND_RUN, wheel / "libcalls.so", mode):
        loaded = [Path(path) for path in output[-1].split()]
        of_rocm = {path for path in loaded if re.search("amdhip|hsa-runtime|rccl|rocm_smi|drm", path.name)}
        assert of_rocm == {wheel / name for name in WHEEL_NAMES.values()}


def test_the_example_names_the_wheel_when_there_is_no_pytorch():
    result = on_gpu("/usr/bin/python3", "-S", EXAMPLE, status=1)
    assert re.search(r"No module named 'torch'\n.*wheel.*\n *pip install .*torch", result.stderr)
