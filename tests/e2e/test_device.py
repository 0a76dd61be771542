"""The device under real HIP: forward progress, scratch, and what a kernel that goes wrong is told."""

import re
import signal

import pytest
from harness import BUILD, WITHOUT_CORE, on_gpu, program

ABORTED = 128 + signal.SIGABRT
PROGRESS_CASES = 7


def run_device(*cases, flags=(), **options):
    """With no core dumps, since many of its scenarios abort."""
    return on_gpu(*WITHOUT_CORE, program("device"), *cases, flags=flags, **options)


@pytest.mark.parametrize(
    ("profile", "threads"), [("mi350x", 1), ("mi210", 3), ("strix-halo", 2), ("r9700", 2)]
)
def test_kernels_that_wait_for_each_other_end(profile, threads):
    done = run_device(flags=("--profile", profile, "--threads", threads))
    assert done.stdout.count(" ok\n") == PROGRESS_CASES


@pytest.mark.parametrize("engine", ["interp", "jit"])
def test_waves_leave_a_barrier_together(engine):
    done = run_device("waves_leave_a_barrier_together", flags=("--engine", engine, "--threads", 1))
    assert done.stdout == "waves_leave_a_barrier_together ok\n"


@pytest.mark.parametrize(("profile", "block"), [("mi350x", 1280), ("mi210", 512), ("strix-halo", 1024)])
def test_lds_comes_in_the_blocks_of_the_manuals(profile, block):
    assert run_device("lds_comes_in_blocks", flags=("--profile", profile)).stdout.startswith(f"{block} bytes")


def test_an_instruction_that_llvm_miscompiles_is_pointed_out():
    assert run_device("reversed_subtraction_with_dpp").stderr.count("v_subrev_u32 with DPP") == 1


def test_scratch_that_may_be_used_only_once():
    case = "resident_waves_have_their_own_scratch"
    done = run_device(case, case, flags=("--profile", "mi210", "--env", "HSA_SCRATCH_SINGLE_LIMIT=4096"))
    assert done.stdout.count(" ok\n") == 2


@pytest.mark.parametrize(
    ("profile", "engine"),
    [("mi350x", "interp"), ("mi350x", "jit"), ("mi210", "interp"), ("strix-halo", "interp")],
)
def test_a_stack_overflow_names_the_limit(profile, engine):
    flags = ("--profile", profile, "--engine", engine)
    done = run_device("recursion_outgrows_its_stack", flags=flags, status=ABORTED)
    offset = re.search(r"stack overflow: write at offset (\d+) .*\n  in recurse\(", done.stderr)
    assert 2048 <= int(offset[1]) < 2048 + 128
    assert "the stack limit of this launch is 2048 bytes" in done.stderr
    assert "hipLimitStackSize" in done.stderr
    assert run_device("recursion_fits_a_raised_limit", flags=flags).stdout.endswith(" ok\n")


@pytest.mark.parametrize("profile", ["mi350x", "mi210", "strix-halo", "r9700"])
def test_a_write_far_past_a_local_array_names_its_lane(profile):
    done = run_device("one_lane_writes_far_past_a_local_array", flags=("--profile", profile), status=ABORTED)
    assert re.search(
        r"stack overflow: write at offset 40\d\d .*\n  in write_local_array.* lane 1\n", done.stderr
    )


@pytest.mark.parametrize(
    ("scenario", "ours", "rocms"),
    [
        (
            "write_to_freed_memory",
            "write to an unmapped address {address}\n"
            "  in store_at(int*, unsigned int, unsigned int), workgroup (0,4,0), wave 2, lane 5\n",
            "Memory access fault by GPU",
        ),
        (
            "write_outside_the_address_space",
            "write to an address outside the GPU's address space, {address}\n  in store_at(",
            "HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION",
        ),
        (
            "gpu_writes_to_vanished_host_memory",
            "write to host memory that has been freed or is protected, at {address}\n"
            "  in store_at(int*, unsigned int, unsigned int), workgroup (0,4,0), wave 2",
            "Memory access fault by GPU",
        ),
        (
            "read_from_null",
            "read from an unmapped address 0x0\n  in load_from(",
            "Memory access fault by GPU",
        ),
        ("jump_to_nowhere", "jump to an unmapped address 0x1000\n  in call(", "Memory access fault by GPU"),
        (
            "illegal_instruction",
            "0xffffffff 0xffffffff is not a gfx950 instruction\n  in run_illegal_instruction()",
            "HSA_STATUS_ERROR_ILLEGAL_INSTRUCTION",
        ),
        (
            "trap",
            "the kernel aborted (a failed assert, or a trap)\n"
            "  in trap_in_one_wave(), workgroup (2,0,0), wave 1",
            "HSA_STATUS_ERROR_EXCEPTION",
        ),
    ],
    ids=lambda value: value if value.isidentifier() and value.islower() else "",
)
def test_a_kernel_that_goes_wrong_is_named_and_ends_its_process(scenario, ours, rocms):
    done = run_device(scenario, status=ABORTED)
    address = re.search(r"address (\w+)", done.stdout)
    assert "morgana: rank 0, GPU 0: " + ours.format(address=address and address[1]) in done.stderr
    assert rocms in done.stderr


def test_a_host_fault_in_lockstep_code_names_its_wave():
    done = run_device("gpu_writes_to_vanished_host_memory", flags=("--engine", "jit"), status=ABORTED)
    assert "workgroup (0,4,0), wave 2" in done.stderr


def test_hip_can_return_a_fault_as_an_error():
    done = run_device("write_to_freed_memory", flags=("--env", "HIP_SKIP_ABORT_ON_GPU_ERROR=1"), status=1)
    assert "write to an unmapped address" in done.stderr
    assert "hipErrorIllegalAddress" in done.stderr


def test_zeros_are_stored_only_where_they_change_something():
    done = run_device("fill_with_zero_touches_few_pages", "zero_replaces_what_was_written_before_it")
    assert done.stdout.count(" ok\n") == 2


def test_the_programs_own_faults_reach_its_own_handler():
    done = run_device("host_writes_to_vanished_host_memory", status=42)
    assert done.stdout == "the program's handler ran\n"


@pytest.mark.parametrize("spin", [0, 1])
def test_a_host_thread_sleeps_while_it_waits_unless_told_to_spin(spin):
    done = run_device("host_waits_for_a_kernel", flags=("--env", f"MORGANA_HOST_SPIN={spin}"))
    assert (int(done.stdout.split()[0]) < 10) == spin


def test_kernels_can_be_logged():
    done = run_device("waves_wait_for_later_waves", flags=("--env", "MORGANA_LOG_KERNELS=1"))
    assert re.search(
        r"ran take_turns_in_lds\(.*\): 1 workgroups of 8 waves, [1-9]\d* instructions", done.stderr
    )


def test_a_bad_thread_count_is_named():
    done = run_device("waves_wait_for_later_waves", flags=("--env", "MORGANA_THREADS=many"), status=1)
    assert "MORGANA_THREADS is 'many', and must be a number" in done.stderr


def ranks(count):
    return ("--gpus-per-node", count, "--nproc-per-node", count)


@pytest.mark.parametrize("count", [2, 8])
def test_communication_from_inside_kernels(count):
    done = on_gpu(BUILD / "examples" / "gpu_initiated", flags=ranks(count))
    assert done.stdout.count(": ok\n") == 6
    assert "gpu_initiated_ok" in done.stdout


@pytest.mark.parametrize(
    ("count", "last"), [(2, 1 << 20), pytest.param(8, 32 << 20, marks=pytest.mark.conformance)]
)
def test_all_to_all(count, last):
    done = on_gpu(BUILD / "examples" / "all_to_all", 128, last, flags=ranks(count), timeout=600)
    sizes = [int(size) for size in re.findall(r"(\d+) bytes .* 0 wrong", done.stdout)]
    assert sizes == [128 << shift for shift in range(last.bit_length() - 7)]
    assert "all_to_all_ok" in done.stdout
