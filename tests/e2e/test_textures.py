"""Textures and surfaces, on the GPUs that have them."""

import pytest
from harness import on_gpu, program

CASES = ["address_modes", "layers", "pitched_memory", "surface"]
SLOW = pytest.mark.conformance


@pytest.mark.parametrize(
    ("profile", "flags"),
    [
        ("mi210", []),
        ("w7900", ["--check", "race,wait"]),
        ("gfx1201", []),
        *(
            pytest.param(profile, flags, marks=SLOW)
            for profile in ("mi210", "w7900", "gfx1201")
            for flags in (["--engine", "jit"], ["--weak-memory"], ["--check", "all"])
        ),
    ],
)
def test_textures(profile, flags):
    cases = CASES + ["linear_filter_in_3d"] * (profile != "mi210")
    result = on_gpu(program("textures"), *cases, flags=["--profile", profile, *flags])
    assert (result.stdout.splitlines(), result.stderr) == ([f"{name} ok" for name in cases], "")


def test_a_race_on_a_surface_is_found():
    flags = ["--profile", "w7900", "--check", "race"]
    stderr = on_gpu(program("textures"), "race_on_a_surface", flags=flags, status=1).stderr
    assert "two workgroups race" in stderr and "image_store" in stderr
