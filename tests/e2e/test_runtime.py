"""The HIP runtime's features, through the cases of programs/runtime/."""

import json
import signal

import pytest
from harness import cases_in, on_gpu, program

GIB = 1 << 30
CASES = cases_in("runtime")
# The cases in which the targets differ: limits, scratch set-up, SDMA packets, grid barriers, clocks.
TARGET_CASES = [
    "stream_keeps_kernels_and_copies_in_order",
    "stream_waits_for_a_value_in_signal_memory",
    "stream_stays_within_its_cu_mask",
    "wall_clock_ticks_at_its_advertised_rate",
    "every_thread_of_a_3d_grid_runs_once",
    "workgroup_gets_all_of_the_lds_and_no_more",
    "cooperative_grid_fills_the_gpu_and_synchronizes",
    "copies_of_any_size_and_alignment",
    "copies_in_3d",
    "fills_of_every_width_and_shape",
    "managed_memory_with_advice_and_prefetch",
    "most_of_the_gpu_can_be_allocated",
    "kernel_allocates_memory_for_a_later_kernel",
    "recursion_uses_a_raised_stack_limit",
    "scratch_grows_with_the_kernels_needs",
    "ipc_memory_is_shared_with_the_same_gpu_and_a_peer",
]


def run(*names, flags=(), **options):
    return on_gpu(program("runtime"), *names, flags=["--gpus-per-node", 2, *flags], **options)


def expect_ok(*names, **options):
    assert run(*names, **options).stdout.splitlines() == [f"{name} ok" for name in names]


@pytest.mark.parametrize("name", CASES)
def test_case(name):
    expect_ok(name)


@pytest.mark.parametrize("profile", ["mi300x", "mi210", "strix-halo"])
def test_other_target(profile):
    expect_ok(*TARGET_CASES, flags=["--profile", profile])


@pytest.mark.conformance
@pytest.mark.parametrize("name", CASES)
def test_case_on_strix_halo(name):
    expect_ok(name, flags=["--profile", "strix-halo"])


@pytest.mark.parametrize(
    "name",
    [
        "blocking_synchronization_is_woken",
        "device_reset_frees_memory_and_leaves_a_working_gpu",
        "textures_are_refused",
        "both_sides_of_an_early_fork_use_the_gpu",
        "a_ready_thread_gets_a_turn_before_hip_shuts_down",
    ],
)
def test_scenario_in_a_fresh_process(name):
    expect_ok(name)


@pytest.mark.parametrize("legacy", [0, 1])
def test_ipc_mode(legacy):
    names = [name for name in CASES if name.startswith("ipc_")]
    expect_ok(*names, env={"HSA_ENABLE_IPC_MODE_LEGACY": legacy})


def test_copies_without_sdma():
    expect_ok(*[name for name in CASES if name.startswith("copies_")], env={"HSA_ENABLE_SDMA": 0})


def test_vram_option_shrinks_the_gpu():
    expect_ok("small_gpu_runs_out_of_memory_and_recovers", flags=["--vram", "1G"])


@pytest.mark.parametrize("profile", ["mi350x", "mi210"])
def test_device_printf(profile):
    *printed, last = run("kernel_prints", flags=["--profile", profile]).stdout.splitlines()
    assert sorted(printed) == sorted(f"thread {n}: text {n / 8:.2f} 0x10000000000" for n in range(0, 256, 50))
    assert last == "kernel_prints ok"


def test_device_assert_names_itself_and_aborts():
    result = run("kernel_fails_an_assertion", status=128 + signal.SIGABRT)
    assert (result.stdout + result.stderr).count("assertion `global_thread() != 70' failed") == 1


def report_while_holding_memory(command):
    """The JSON that a command prints while another process holds 3 GiB of the second GPU."""
    output = run("runs_a_command_while_holding_memory", env={"COMMAND": command}).stdout
    return json.JSONDecoder().raw_decode(output)[0]


def test_rocm_smi_shows_memory_in_use():
    cards = report_while_holding_memory("rocm-smi --showmeminfo vram --json")
    used = [int(card["VRAM Total Used Memory (B)"]) for card in cards.values()]
    assert [size // GIB for size in used] == [0, 3]


def test_amd_smi_shows_memory_in_use():
    gpus = report_while_holding_memory("amd-smi metric --mem-usage --json")["gpu_data"]
    assert [gpu["mem_usage"]["used_vram"]["value"] // 1024 for gpu in gpus] == [0, 3]


def test_a_correct_program_prints_only_its_own_output():
    done = run("stream_keeps_kernels_and_copies_in_order", "copies_in_3d")
    assert (done.stdout.count("\n"), done.stderr) == (2, "")
