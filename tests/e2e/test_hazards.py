"""Findings with no --check: too few wait states, registers beyond the allocation, and lost atomics."""

import struct

import pytest
from findings import compile_kernels, line_of, make, run_kernels

WITHOUT_LINES = {"MORGANA_SYMBOLIZER": ""}
FINE_GRAINED_VRAM = ("--env", "HSA_FORCE_FINE_GRAIN_PCIE=1")  # Else ROCr offers none on a GPU without XGMI.

# Each kernel takes its choice from the buffer's first word, and adds 1 to the second.
KERNELS = r"""
#define KERNEL(name, ...) \
    extern "C" __attribute__((global)) void name(int *words) { \
        int choice = words[0]; \
        __VA_ARGS__; \
        words[1]++; \
    }
#define ASM(text) asm volatile(text : : "s"(choice) : "v4", "v5", "v6", "v7", "v8", "s20", "s21", "scc")
#define MFMA "v_mfma_f64_16x16x4f64 a[0:7], v[4:5], v[4:5], 0\n"
#define READ "v_accvgpr_read_b32 v8, a0\n"
#define AFTER_MFMA(text) \
    asm volatile("" : : : "a7"); ASM("s_cmp_eq_u32 %0, 0\n" MFMA text "s_nop 15\n s_nop 15")

KERNEL(taken, AFTER_MFMA("s_cbranch_scc0 1f\n s_nop 15\n s_nop 15\n 1:" READ))
KERNEL(not_taken, AFTER_MFMA("s_cbranch_scc1 1f\n" READ "1:"))
KERNEL(second_branch, AFTER_MFMA("s_cbranch_execz 1f\n s_cbranch_scc1 1f\n" READ "1:"))
KERNEL(next_turn, AFTER_MFMA("s_nop 15\n s_nop 15\n s_mov_b32 s20, %0\n 1:" READ
                             "s_sub_u32 s20, s20, 1\n" MFMA "s_cbranch_scc0 1b\n"))
KERNEL(active_lanes, ASM("s_mov_b64 s[20:21], exec\n s_mov_b32 exec_hi, 0\n s_mov_b32 exec_lo, %0\n"
                         "v_mov_b32 v4, v5\n v_mov_b32_dpp v6, v4 row_shr:1\n s_mov_b64 exec, s[20:21]"))
KERNEL(after_a_wait, AFTER_MFMA("s_waitcnt lgkmcnt(0)\n" READ))

KERNEL(vgpr, if (choice) asm volatile("v_mov_b32 v100, 0\n v_mov_b32 v101, 0"))
KERNEL(accvgpr, if (choice) asm volatile("v_accvgpr_write_b32 a100, 0"))
KERNEL(sgpr, if (choice) asm volatile("s_mov_b32 s90, 0"))
KERNEL(clobbers, asm volatile("v_mov_b32 v100, 0\n v_accvgpr_write_b32 a100, 0\n s_mov_b32 s90, 0"
                              : : : "v100", "a100", "s90"))

__attribute__((device, noinline)) void shared() { asm volatile("v_mov_b32 v100, 0"); }
KERNEL(large_caller, asm volatile("" : : : "v100"); shared())
KERNEL(small_caller, shared())
"""
ON_SOME_PATHS = ["taken", "not_taken", "second_branch", "next_turn", "active_lanes"]
BEYOND_ALLOCATION = ["vgpr", "accvgpr", "sgpr"]


@pytest.fixture(scope="module")
def code_object(tmp_path_factory):
    return compile_kernels(tmp_path_factory.mktemp("hazards"), KERNELS)


def run(directory, code_object, kernels, choice, **options):
    found, left = run_kernels(directory, code_object, kernels, struct.pack("2i", choice, 41), **options)
    assert left == struct.pack("2i", choice, 42) * len(kernels)
    return found


@pytest.mark.parametrize(("profile", "needed"), [("mi350x", 8), ("mi210", 11)])
def test_an_mfma_that_is_read_too_soon_fails_the_run(profile, needed, tmp_path):
    outcome = make(tmp_path, "mfma_read_too_soon", flags=("--profile", profile), status=1)
    (finding,) = outcome.findings
    assert (finding["check"], finding["kind"]) == ("hazard", "missing-wait-states")
    assert finding["message"].endswith(f"after it is written, and the GPU needs {needed}")
    assert [site["source"] for site in finding["sites"]] == [
        line_of("hazards.h", "product[0] + product[1]"),
        line_of("hazards.h", "v_mfma"),
    ]
    twin = make(tmp_path, "mfma_read_too_soon", fixed=True, flags=("--profile", profile, "--check", "wait"))
    assert twin.findings == []
    assert "the product is 32\n" in twin.stdout


def test_a_hazard_can_be_suppressed(tmp_path):
    (tmp_path / "known").write_text("hazard:multiply_ones\n")
    flags = ("--suppressions", tmp_path / "known")
    assert make(tmp_path, "mfma_read_too_soon", flags=flags, env=WITHOUT_LINES).findings[0]["suppressed"]


def test_a_hazard_on_a_path_that_no_wave_takes_is_not_reported(code_object, tmp_path):
    assert run(tmp_path, code_object, ON_SOME_PATHS + BEYOND_ALLOCATION, 0) == []


def test_hazards_are_followed_across_branches(code_object, tmp_path):
    found = run(tmp_path, code_object, ON_SOME_PATHS, 3, status=1)
    assert [(kernel, finding["kind"], finding["count"]) for kernel, finding in found] == [
        (kernel, "missing-wait-states", 3 if kernel == "next_turn" else 1) for kernel in ON_SOME_PATHS
    ]


def test_compiled_code_finds_the_same(code_object, tmp_path):
    flags = ("--engine", "jit")
    assert run(tmp_path, code_object, ["next_turn", "vgpr"], 0, flags=flags) == []
    found = run(tmp_path, code_object, ["next_turn", "vgpr"], 3, flags=flags, status=1)
    assert [(kernel, finding["count"]) for kernel, finding in found] == [("next_turn", 3), ("vgpr", 2)]


def test_a_doubtful_hazard_needs_check_wait(code_object, tmp_path):
    assert run(tmp_path, code_object, ["after_a_wait"], 0) == []
    ((_, finding),) = run(tmp_path, code_object, ["after_a_wait"], 0, flags=("--check", "wait"), status=1)
    assert (finding["check"], finding["kind"]) == ("wait", "doubtful-hazard")
    assert finding["message"] == "a0 is read 1 wait state after it is written, and the manual asks for 19"
    assert finding["advice"] == "put `s_nop 15` and `s_nop 1` between them"


def test_registers_beyond_the_allocation(code_object, tmp_path):
    kernels = [*BEYOND_ALLOCATION, "clobbers", "large_caller", "small_caller"]
    found = run(tmp_path, code_object, kernels, 1, status=1)
    assert {finding["kind"] for _, finding in found} == {"unallocated-register"}
    assert [(kernel, finding["message"].split(" is beyond ")[0]) for kernel, finding in found] == [
        ("vgpr", "v100"),
        ("accvgpr", "a100"),
        ("sgpr", "s90"),
        ("small_caller", "v100"),
    ]


def counts(sum_and_old):
    return "".join(f"{memory} memory: {sum_and_old}\n" for memory in ("managed", "pinned", "GPU"))


@pytest.mark.parametrize(
    ("profile", "engine"), [("mi210", "interp"), ("mi210", "jit"), ("strix-halo", "interp")]
)
def test_a_float_atomic_on_fine_grained_memory_is_lost(profile, engine, tmp_path):
    """ROCm's "Hardware atomics operation support" calls it a NOP that returns 0."""
    flags = ("--profile", profile, "--engine", engine, *FINE_GRAINED_VRAM)
    outcome = make(tmp_path, "float_atomic_on_fine_grained", flags=flags, env=WITHOUT_LINES)
    assert outcome.stdout.startswith(counts("100, after 0"))
    assert "has no effect, as on a real gfx" in outcome.only("lost-atomic")["text"]
    twin = make(tmp_path, "float_atomic_on_fine_grained", fixed=True, flags=flags)
    assert twin.stdout.startswith(counts("132, after 100"))
    assert twin.findings == []


def test_later_gpus_have_float_atomics_everywhere(tmp_path):
    outcome = make(tmp_path, "float_atomic_on_fine_grained", flags=FINE_GRAINED_VRAM)
    assert outcome.stdout.startswith(counts("132, after 100"))
    assert outcome.findings == []
