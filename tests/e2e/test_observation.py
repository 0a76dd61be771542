"""The checks see each kernel only as closely as they must, and lose no finding by that."""

import re

import pytest
from findings import compile_kernels, run_kernels
from harness import morgana, on_gpu, program

HEADER = r"""
#define KERNEL(name, text) \
    extern "C" __attribute__((global)) void name(int *words) { \
        asm volatile("v_mov_b32 v10, 0\n s_mov_b32 s20, 0\n s_waitcnt 0\n s_nop 4\n" text "s_waitcnt 0" \
                     : : "s"(words) \
                     : "v10", "v11", "v12", "v13", "s20", "s21", "s22", "s23", "scc", "memory"); \
    }
#define LOAD(to) "global_load_dword " #to ", v10, %0\n"
#define SCALAR_LOAD(to) "s_load_dword " #to ", %0\n"
#define LGKM(n) "s_waitcnt lgkmcnt(" #n ")\n"
#define USE(from) "v_mov_b32 v13, " #from "\n"
#define VM(n) "s_waitcnt vmcnt(" #n ")\n"
#define SKIP(text) "s_cmp_eq_u32 s20, 0\n s_cbranch_scc1 1f\n" text "1:\n"
#define ENTER(text) "s_cmp_eq_u32 s20, 0\n s_cbranch_scc0 1f\n" text "1:\n"
#define TWICE(text) "2:\n" text "s_add_u32 s20, s20, 1\n s_cmp_lt_u32 s20, 2\n s_cbranch_scc1 2b\n"
#define JUMP_OVER(text) "s_getpc_b64 s[22:23]\n 3: s_add_u32 s22, s22, 4f - 3b\n s_addc_u32 s23, s23, 0\n" \
                        "s_setpc_b64 s[22:23]\n" text "4:\n"
"""

# Each lacks a wait on the path that it takes, and not on another.
MISTAKES = {
    "wait_skipped": "LOAD(v11) SKIP(VM(0)) USE(v11)",
    "later_load_skipped": "LOAD(v11) SKIP(LOAD(v12)) VM(1) USE(v11)",
    "load_entered": "ENTER(LOAD(v11)) USE(v11)",
    "load_of_the_last_round": "TWICE(USE(v11) LOAD(v11))",
    "wait_jumped_over": "LOAD(v11) JUMP_OVER(VM(0)) USE(v11)",
    "scalar_loads_overtake": "SCALAR_LOAD(s21) SCALAR_LOAD(s22) LGKM(1) USE(s21)",
}
# Each lacks one only on a path that it does not take.
CORRECT = {
    "wait_entered": "LOAD(v11) ENTER(VM(0)) USE(v11)",
    "load_skipped": "SKIP(LOAD(v11)) USE(v11)",
}


@pytest.fixture(scope="module")
def code_object(tmp_path_factory):
    source = HEADER + "".join(f"KERNEL({name}, {code})\n" for name, code in (MISTAKES | CORRECT).items())
    return compile_kernels(tmp_path_factory.mktemp("paths"), source)


def kernels_with_findings(directory, code_object, *flags):
    kernels = [*CORRECT, *MISTAKES]
    found, _ = run_kernels(
        directory, code_object, kernels, bytes(4), flags=("--check", "wait", *flags), status=1
    )
    assert {finding["kind"] for _, finding in found} == {"missing-wait"}
    return [kernel for kernel, _ in found]


def test_a_wait_is_missing_only_on_the_path_that_is_taken(code_object, tmp_path):
    assert kernels_with_findings(tmp_path, code_object) == list(MISTAKES)


def test_only_the_named_kernels_are_checked(code_object, tmp_path):
    flags = ("--check-kernels", "*_skipped", "--check-kernels", " load_entered ")
    assert kernels_with_findings(tmp_path, code_object, *flags) == list(MISTAKES)[:3]


@pytest.mark.parametrize(
    ("flags", "checks_none"),
    [(("--check", "wait"), False), (("--check", "all", "--check-kernels", "typo"), True)],
)
def test_a_kernel_that_needs_no_check_runs_compiled(flags, checks_none):
    outcome = on_gpu(program("vector_add"), flags=(*flags, "--engine", "jit", "--stats"))
    assert re.search(r" 100% +add\(", outcome.stderr)
    assert ("no kernel was checked" in outcome.stderr) == checks_none


def test_kernels_cannot_be_named_with_no_check():
    assert "needs --check" in morgana("run", "--check-kernels", "scale", "--", "true", status=2).stderr
