"""The runtime's cases on mi300x, built and run with ROCm 6.4. The conformance suite `rocm-6.4`
installs that release, and names its SDK in MORGANA_SDK."""

import pytest
from harness import ROOT, cases_in, in_sdk, on_gpu

pytestmark = pytest.mark.conformance
FLAGS = ["--profile", "mi300x", "--gpus-per-node", 2]


def build(name, directory, *flags):
    source, path = ROOT / "tests" / "e2e" / "programs" / f"{name}.hip", directory / name
    in_sdk("hipcc", "-std=c++17", "-O3", "-I", ROOT / "examples" / "include", source, *flags, "-o", path)
    return path


@pytest.fixture(scope="module")
def runtime(tmp_path_factory):
    return build("runtime", tmp_path_factory.mktemp("runtime"), "--offload-arch=gfx942", "-lhiprtc")


@pytest.mark.parametrize("name", cases_in("runtime"))
def test_case(runtime, name):
    if name == "ipc_event_orders_two_processes":
        pytest.skip("HIP 6.4 never writes the record of an interprocess event to its shared memory")
    result = on_gpu(runtime, name, flags=FLAGS)
    assert result.stdout == f"{name} ok\n"


@pytest.mark.parametrize("legacy", [0, 1])
def test_ipc_mode(runtime, legacy):
    names = [name for name in cases_in("runtime") if name.startswith("ipc_memory")]
    result = on_gpu(runtime, *names, flags=FLAGS, env={"HSA_ENABLE_IPC_MODE_LEGACY": legacy})
    assert result.stdout.splitlines() == [f"{name} ok" for name in names]


def test_a_kernel_for_another_target_fails_with_hips_error(tmp_path):
    program = build("driver", tmp_path, "--offload-arch=gfx90a")
    stderr = on_gpu(program, "kernel_runs", flags=FLAGS, status=1).stderr
    assert "hipErrorInvalidDeviceFunction" in stderr
    assert "use --profile mi210" in stderr
