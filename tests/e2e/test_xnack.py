"""HSA_XNACK=1, and the profiles of the large HPC systems."""

import re
import signal
from pathlib import Path

import pytest
from harness import BUILD, WITHOUT_CORE, in_sdk, on_gpu, program

CORRECT = [
    "uses_the_heap",
    "uses_the_stack_and_statics",
    "reports_pageable_memory",
    "mixes_both_kinds_of_memory",
]
ABORTED = 128 + signal.SIGABRT
ON = {"HSA_XNACK": 1}
TWICE = """
#include <hip/hip_runtime.h>
__global__ void twice(int *value) { *value *= 2; }
int main() { int value = 21; twice<<<1, 1>>>(&value); return hipDeviceSynchronize() || value != 42; }
"""


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.conformance)


def run(*scenarios, flags=(), **options):
    return on_gpu(
        *WITHOUT_CORE, program("xnack"), *scenarios, flags=["--profile", "mi300a", *flags], **options
    )


@pytest.mark.parametrize(
    "flags",
    [
        [],
        slow(["--check", "memory,wait"]),
        slow(["--engine", "jit"]),
        slow(["--weak-memory"]),
    ],
)
def test_kernels_use_the_hosts_memory(flags):
    result = run(*CORRECT, flags=flags, env=ON)
    assert (result.stdout.splitlines(), result.stderr) == ([f"{name} ok" for name in CORRECT], "")


@pytest.mark.parametrize(
    ("scenario", "words"),
    [
        ("follows_a_wild_pointer", r"write to an unmapped address .*\n  in count\(int\*\) at "),
        slow("uses_freed_gpu_memory", "write to an unmapped address (.*\n)+.*freed"),
        ("writes_to_read_only_pages", "write to host memory that has been freed or is protected"),
        slow("uses_unmapped_pages", "host memory that has been freed or is protected"),
        slow("uses_a_peers_memory", "no peer access"),
    ],
)
def test_a_bad_pointer_is_still_a_fault(scenario, words):
    stderr = run(scenario, flags=["--gpus-per-node", 2], env=ON, status=ABORTED).stderr
    assert re.search(words, stderr) and "HSA_XNACK" not in stderr


def test_without_it_the_fault_names_it():
    assert "with HSA_XNACK=1" in run("uses_the_heap", env={"HSA_XNACK": None}, status=ABORTED).stderr


@pytest.mark.parametrize(
    ("profile", "isa", "chip", "units", "kilobytes", "is_apu", "is_coherent"),
    [  # From rocminfo on these machines, in issues of ROCm's repositories.
        ("mi300a", "gfx942:sramecc+:xnack+", 29856, 228, 98648060, True, True),
        slow("mi325x", "gfx942:sramecc+:xnack+", 29861, 304, 268419072, False, False),
        slow("mi300x", "gfx942:sramecc+:xnack+", 29857, 304, 201310208, False, False),
        slow("mi250x", "gfx90a:sramecc+:xnack+", 29704, 110, 67092480, False, True),
    ],
)
def test_rocminfo(profile, isa, chip, units, kilobytes, is_apu, is_coherent):
    agent = on_gpu("rocminfo", flags=["--profile", profile], env=ON).stdout.split("Agent 2")[1]

    def field(name):
        return re.search(rf"{name}: *(\w*)", agent)[1]

    assert f"amdhsa--{isa}" in agent
    assert (int(field("Chip ID")), int(field("Compute Unit"))) == (chip, units)
    assert abs(int(field("COARSE GRAINED\\s+Size")) - kilobytes) < 1024
    assert (field("Memory Properties") == "APU", field("Coherent Host Access") == "TRUE") == (
        is_apu,
        is_coherent,
    )


@pytest.mark.conformance
@pytest.mark.usefixtures("runs")
def test_the_mode_chooses_the_code():
    Path("twice.hip").write_text(TWICE)
    targets = ["gfx90a:xnack+", "gfx950:xnack+", "gfx942:xnack-", "gfx1100"]
    in_sdk(
        "hipcc",
        *(f"--offload-arch={name}" for name in targets),
        "--offload-compress",
        "twice.hip",
        "-o",
        "twice",
    )

    def stderr(profile, mode, status=None):
        result = on_gpu(
            *WITHOUT_CORE, "./twice", flags=["--profile", profile], env={"HSA_XNACK": mode}, status=status
        )
        assert (result.returncode == 0) == (status == 0)
        return result.stderr

    assert stderr("mi250x", 1, 0) == stderr("mi350x", 1, 0) == ""
    assert re.search(r"none for mi350x \(gfx950:xnack-\)(.*\n)+.*set HSA_XNACK=1", stderr("mi350x", 0))
    assert re.search(r"none for mi300a \(gfx942:xnack\+\)(.*\n)+.*set HSA_XNACK=0", stderr("mi300a", 1))
    without = stderr("w7900", 1, ABORTED)
    assert "hipHostRegister" in without and "HSA_XNACK=1" not in without


@pytest.mark.conformance
@pytest.mark.parametrize("profile", ["mi300a", "mi325x", "mi250x"])
def test_rccl_trains_the_mlp(profile):
    flags = ["--profile", profile, "--nproc-per-node", 2]
    assert "ddp_mlp_ok" in on_gpu(BUILD / "examples" / "ddp_mlp", flags=flags, env=ON, timeout=600).stdout
