"""--check wait in LDS: loads that go straight there, and stores that are unfinished at a barrier."""

import pytest
from findings import compile_kernels, line_of, make, run_kernels
from harness import runtime_for

# Two waves. v10 is a work-item's own dword of LDS, and v11 that of its twin in the other wave.
# LOAD(n) brings the wave's part of the nth tile of 512 bytes.
HEADER = r"""
#define KERNEL(name, text) \
    extern "C" __attribute__((global)) void name(int *words) { \
        __attribute__((shared)) int tiles[512]; \
        unsigned own = __builtin_amdgcn_workitem_id_x() * 4; \
        asm volatile("v_mov_b32 v10, %0\n v_xor_b32 v11, 256, %0\n s_waitcnt 0\n s_nop 4\n" \
                     text "s_waitcnt 0" \
                     : : "v"(own), "s"(words), "s"(__builtin_amdgcn_readfirstlane(own)), "v"(tiles) \
                     : "v10", "v11", "v12", "v13", "scc", "memory"); \
    }
#define LOAD(n) "s_add_u32 m0, %2, 512 * " #n "\n s_nop 0\n global_load_lds_dword v10, %1\n"
#define VM(n) "s_waitcnt vmcnt(" #n ")\n"
#define LGKM(n) "s_waitcnt lgkmcnt(" #n ")\n"
#define BARRIER "s_barrier\n"
#define READ(address, n) "ds_read_b32 v12, " #address " offset:512 * " #n "\n"
#define WRITE(address, n) "ds_write_b32 " #address ", v10 offset:512 * " #n "\n"
#define ADD(address) "ds_add_u32 " #address ", v10\n"
"""
OWN_LOAD = "is read before its load has arrived"
OTHER_LOAD = "is read before another wave's load has arrived"
OTHER_STORE = "is read before another wave's store has arrived"

# For each kernel: its code, and how its finding ends and what that advises.
MISTAKES = {
    "own_load": ("LOAD(0) LOAD(1) LOAD(2) VM(2) READ(v10, 1)", OWN_LOAD, "vmcnt(1)"),
    "overwritten": ("LOAD(0) WRITE(v10, 0)", "is overwritten before its load has arrived", "vmcnt(0)"),
    "wrong_counter": ("LOAD(0) LGKM(0) BARRIER READ(v11, 0)", OTHER_LOAD, "vmcnt(0)"),
    "wait_after_barrier": ("LOAD(0) BARRIER VM(0) READ(v11, 0) LGKM(0) BARRIER", OTHER_LOAD, "vmcnt(0)"),
    "two_barriers": ("LOAD(0) BARRIER BARRIER READ(v11, 0)", OTHER_LOAD, "vmcnt(0)"),
    "store": ("WRITE(v10, 0) WRITE(v10, 1) LGKM(1) BARRIER READ(v11, 1)", OTHER_STORE, "lgkmcnt(0)"),
    "atomic": ("ADD(v10) BARRIER READ(v11, 0)", OTHER_STORE, "lgkmcnt(0)"),
}
CORRECT = {
    "own_load_awaited": "LOAD(0) LOAD(1) LOAD(2) VM(1) READ(v10, 1)",
    "loads_in_order": "LOAD(0) LOAD(0) VM(0) WRITE(v10, 0)",
    "double_buffer": "LOAD(0) LOAD(1) VM(1) BARRIER READ(v11, 0) VM(0) LGKM(0) BARRIER READ(v11, 1)",
    "store_awaited": "WRITE(v10, 0) WRITE(v10, 1) LGKM(1) BARRIER READ(v11, 0)",
    "own_store": "WRITE(v10, 0) BARRIER READ(v10, 0)",
    "atomics": "ADD(v10) BARRIER ADD(v11)",
    "many_unfinished": '".rept 300\\n" LOAD(0) WRITE(v10, 1) ".endr\\n" BARRIER READ(v11, 2)',
}


@pytest.fixture(scope="module")
def code_object(tmp_path_factory):
    codes = {name: mistake[0] for name, mistake in MISTAKES.items()} | CORRECT
    source = HEADER + "".join(f"KERNEL({name}, {code})\n" for name, code in codes.items())
    return compile_kernels(tmp_path_factory.mktemp("waits"), source)


@pytest.mark.parametrize("flags", [(), ("--schedule-seed", 2)], ids=["in order", "shuffled"])
def test_each_mistake_is_found_and_no_twin(code_object, flags, tmp_path):
    flags = ("--check", "wait", *flags)
    kernels = [*CORRECT, *MISTAKES, *CORRECT]
    found, _ = run_kernels(tmp_path, code_object, kernels, bytes(512), threads=128, flags=flags, status=1)
    assert [kernel for kernel, _ in found] == list(MISTAKES)
    for kernel, finding in found:
        assert finding["kind"] == "missing-wait"
        assert finding["message"].endswith(MISTAKES[kernel][1]), kernel
        assert f"`s_waitcnt {MISTAKES[kernel][2]}`" in finding["note"], kernel


# One wave. s[20:31] describe a tensor of 128 bytes, which lies at the start of LDS.
COPIES = r"""
#define KERNEL(name, text) \
    extern "C" __attribute__((global)) void name(int *words) { \
        __attribute__((shared)) int tiles[512]; \
        asm volatile("s_mov_b64 s[20:21], 1\n s_or_b64 s[22:23], %1, 0x8000000000000000\n" \
                     "s_mov_b64 s[24:25], 0x80000000000000\n s_mov_b64 s[26:27], 0x80000000000000\n" \
                     "s_mov_b64 s[28:29], 0\n s_mov_b64 s[30:31], 0\n" \
                     WRITE WAIT(ds) text WAIT(ds) \
                     : : "v"(__builtin_amdgcn_workitem_id_x() * 4), "s"(words), "v"(tiles) \
                     : "v12", "s20", "s21", "s22", "s23", "s24", "s25", "s26", "s27", "s28", \
                       "s29", "s30", "s31", "scc", "memory"); \
    }
#define TENSOR(direction) "tensor_" #direction "_lds s[20:23], s[24:31]\n"
#define STORE "global_store_async_from_lds_b32 %0, %0, %1\n"
#define WAIT(counter) "s_wait_" #counter "cnt 0\n"
#define READ "ds_load_b32 v12, %0\n"
#define WRITE "ds_store_b32 %0, %0\n"
"""
STILL_READ = "is overwritten before its store has read it"
EARLY_COPIES = {
    "load": ("TENSOR(load_to) WAIT(async) READ", OWN_LOAD, "s_wait_tensorcnt 0"),
    "tensor_store": ("TENSOR(store_from) WRITE", STILL_READ, "s_wait_tensorcnt 0"),
    "store": ("STORE WAIT(tensor) WRITE", STILL_READ, "s_wait_asynccnt 0"),
}
AWAITED_COPIES = {
    "load_awaited": "TENSOR(load_to) WAIT(tensor) READ",
    "tensors_in_order": "TENSOR(load_to) TENSOR(store_from) WAIT(tensor) WRITE",
    "store_awaited": "STORE READ WAIT(async) WRITE",
}


def test_copies_of_gfx1250(tmp_path):
    flags = ("--check", "wait", "--profile", "gfx1250", *runtime_for("gfx1250"))
    codes = AWAITED_COPIES | {name: mistake[0] for name, mistake in EARLY_COPIES.items()}
    source = COPIES + "".join(f"KERNEL({name}, {code})\n" for name, code in codes.items())
    code_object = compile_kernels(tmp_path, source, "gfx1250")
    found, _ = run_kernels(tmp_path, code_object, codes, bytes(128), threads=32, flags=flags, status=1)
    assert [kernel for kernel, _ in found] == list(EARLY_COPIES)
    for kernel, finding in found:
        assert finding["message"].endswith(EARLY_COPIES[kernel][1]), kernel
        assert f"`{EARLY_COPIES[kernel][2]}`" in finding["note"], kernel


@pytest.mark.parametrize("profile", ["mi350x", "mi210", "strix-halo", "r9700"])
def test_the_examples_are_named_at_their_lines(profile, tmp_path):
    lines = {"barrier_without_wait": ["= halves[", "halves[threadIdx.x] ="]}
    if profile.startswith("mi"):
        lines["load_to_lds_not_awaited"] = ["ds_read_b32 %0, %1", "offen lds"]
    flags = ("--check", "wait", "--profile", profile)
    outcome = make(tmp_path, *lines, flags=flags, status=1)
    assert [[site["source"] for site in finding["sites"]] for finding in outcome.findings] == [
        [line_of("waits.h", piece) for piece in pieces] for pieces in lines.values()
    ]
    assert make(tmp_path, *lines, fixed=True, flags=flags).findings == []
