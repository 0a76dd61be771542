"""Textures and surfaces, on the GPUs that have them."""

import pytest
from harness import BUILD_TIME_LIMIT, ROOT, in_sdk, on_gpu, program

CASES = ["address_modes", "layers", "pitched_memory", "surface"]
TARGETS = ["gfx90a", "gfx1100", "gfx1151", "gfx1201"]


def check_cases(path, target, flags):
    cases = CASES + ["linear_filter_in_3d"] * (target != "gfx90a")
    result = on_gpu(path, *cases, flags=["--profile", target, *flags], timeout=600)
    assert (result.stdout.splitlines(), result.stderr) == ([f"{name} ok" for name in cases], "")


def test_textures():
    check_cases(program("textures"), "gfx1100", ["--check", "race,wait"])


def test_a_race_on_a_surface_is_found():
    flags = ["--profile", "w7900", "--check", "race"]
    stderr = on_gpu(program("textures"), "race_on_a_surface", flags=flags, status=1).stderr
    assert "two workgroups race" in stderr and "image_store" in stderr


@pytest.fixture(scope="module")
def for_all_targets(tmp_path_factory):
    path = tmp_path_factory.mktemp("textures") / "textures"
    flags = [
        "-std=c++17",
        "-O3",
        f"-I{ROOT}/examples/include",
        *(f"--offload-arch={name}" for name in TARGETS),
    ]
    in_sdk("hipcc", *flags, ROOT / "tests/e2e/programs/textures.hip", "-o", path, timeout=BUILD_TIME_LIMIT)
    return path


@pytest.mark.conformance
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("flags", [["--engine", "jit"], ["--weak-memory"], ["--check", "all"]], ids=" ".join)
def test_each_target_in_each_mode(for_all_targets, target, flags):
    check_cases(for_all_targets, target, flags)
