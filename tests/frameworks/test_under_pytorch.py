"""What can be tested of PyTorch's path without a ROCm build of it. docs/pytorch.md has an overview."""

import json
import re
import shutil
from pathlib import Path

import pytest
from harness import INSTALL_TIME_LIMIT, ROOT, cases_in, execute, in_sdk, morgana, on_gpu, program
from mlp_reference import assert_trained_as_on_cpu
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
WITHOUT_ALL_REDUCE = """
import ddp_mlp, torch
from torch.distributed.algorithms.ddp_comm_hooks.debugging_hooks import noop_hook
torch.distributed.init_process_group("gloo")
model, inputs, targets = ddp_mlp.make_replica(torch.device("cpu"))
model.register_comm_hook(None, noop_hook)
ddp_mlp.conclude(ddp_mlp.train(model, inputs, targets, 5))
"""


def run_ranks(*command, nodes=1):
    """Returns the output of each rank, having checked that it passed every case of pytorch_calls."""
    flags = ["--num-nodes", nodes, "--nproc-per-node", 2]
    ranks = by_rank(on_gpu(*command, flags=flags, timeout=TIME_LIMIT).stdout)
    for rank in range(2 * nodes):
        assert {f"{name} ok" for name in cases_in("pytorch_calls")} <= set(ranks[rank])
    return [ranks[rank] for rank in range(2 * nodes)]


@pytest.mark.parametrize("nodes", [1, pytest.param(2, marks=pytest.mark.conformance)])
def test_hip_and_rccl_calls(nodes):
    run_ranks(program("pytorch_calls"), nodes=nodes)


def test_amdsmi_calls():
    profile = json.loads((ROOT / "profiles" / "mi350x.json").read_text())
    gpus = json.loads(on_gpu("python3", ON_GPU / "amdsmi_calls.py", flags=["--gpus-per-node", 2]).stdout)
    assert [(gpu["hip_index"], gpu["used_gib"]) for gpu in gpus] == [(0, 0), (1, 3)]
    for gpu in gpus:
        assert gpu["serial"].lower() == "0x" + gpu["hip_uuid"]
        assert (gpu["activity"], gpu["watts"], gpu["megahertz"]) == ([0, 0], "N/A", profile["engine_mhz"])


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """pytorch_calls as a library, beside renamed copies of ROCm's libraries, found through $ORIGIN."""
    morgana("sdk", "install", "patchelf", timeout=INSTALL_TIME_LIMIT)
    directory = tmp_path_factory.mktemp("wheel")
    source = ROOT / "tests" / "e2e" / "programs" / "pytorch_calls.hip"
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


@pytest.fixture(scope="module")
def cpu_torchrun():
    return Path(execute(ROOT / "tools" / "get-torch", timeout=INSTALL_TIME_LIMIT).stdout.strip()) / "torchrun"


@pytest.mark.conformance
@pytest.mark.parametrize(
    ("nodes", "option", "links"), [(1, "--standalone", {"P2P"}), (2, "--nnodes=2", {"P2P", "NET"})]
)
def test_ddp_under_torchrun_with_gradients_reduced_by_rccl(cpu_torchrun, nodes, option, links):
    settings = {"PYTHONPATH": f"{EXAMPLE.parent}:{ROOT / 'examples' / 'python'}", "NCCL_DEBUG": "INFO"}
    command = [cpu_torchrun, option, "--nproc_per_node=2", ON_GPU / "ddp_with_rccl_hook.py"]
    flags = ["--num-nodes", nodes, "--gpus-per-node", 2]
    output = on_gpu(*command, flags=flags, env=settings, timeout=TIME_LIMIT).stdout
    assert_trained_as_on_cpu(output, ranks=2 * nodes, steps=50)
    assert set(re.findall(r"Channel .* via (\w+)", output)) == links


@pytest.mark.conformance
def test_the_example_notices_replicas_that_drift_apart(cpu_torchrun):
    command = [cpu_torchrun.with_name("python3"), "-c", WITHOUT_ALL_REDUCE]
    result = on_gpu(*command, flags=["--nproc-per-node", 2], env={"PYTHONPATH": EXAMPLE.parent}, status=1)
    assert "the parameters of rank 1 differ" in result.stderr
    assert "ddp_mlp_ok" not in result.stdout


@pytest.mark.conformance
def test_the_example_refuses_a_pytorch_for_the_cpu(cpu_torchrun):
    settings = {"VENV": cpu_torchrun.parent.parent, "SKIP_INSTALL": 1}
    result = execute(EXAMPLE.parent / "run", env=settings, status=1)
    assert re.search(r"is not built for ROCm\n.*wheel.*\n *pip install .*torch", result.stderr)
    assert "ddp_mlp_ok" not in result.stdout


def test_the_example_names_the_wheel_when_there_is_no_pytorch():
    result = on_gpu("/usr/bin/python3", "-S", EXAMPLE, status=1)
    assert re.search(r"No module named 'torch'\n.*wheel.*\n *pip install .*torch", result.stderr)
