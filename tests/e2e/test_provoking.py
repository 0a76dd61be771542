"""--schedule-seed and --inject."""

import re
import signal

import pytest
from findings import make, recorded
from harness import program

WAVES = list(range(24))


def arrivals(directory, *flags, fixed=False):
    outcome = make(directory, "order_of_arrival", fixed=fixed, flags=flags)
    return [int(word) for word in outcome.stdout.splitlines()[0].split()]


def test_a_seed_shuffles_workgroups_and_waves_repeatably(tmp_path):
    first, again, other = (arrivals(tmp_path, "--schedule-seed", seed) for seed in (0, 0, 1))
    assert arrivals(tmp_path) == sorted(first) == sorted(other) == WAVES
    assert first == again != other
    workgroups = [wave // 4 for wave in first]
    assert workgroups != sorted(workgroups)
    assert sorted(first, key=lambda wave: wave // 4) != WAVES
    assert arrivals(tmp_path, "--schedule-seed", 0, fixed=True) == WAVES


def test_a_seed_brings_out_a_race_that_the_usual_order_hides(tmp_path):
    assert "the sum is 2080\n" in make(tmp_path, "last_workgroup_sums").stdout
    assert (
        "the sum is 2080\n" not in make(tmp_path, "last_workgroup_sums", flags=("--schedule-seed", 1)).stdout
    )


def test_kernels_that_wait_for_each_other_still_end_when_shuffled(tmp_path):
    assert " ok\n" in recorded(tmp_path, program("device"), flags=("--schedule-seed", 3)).stdout


def three_launches(directory, injection, *flags, **options):
    names = ("overrun", "use_after_free", "overrun")
    return make(directory, *names, fixed=True, flags=("--inject", injection, *flags), **options)


def test_one_rank_is_killed_at_a_launch(tmp_path):
    killed = 128 + signal.SIGKILL
    outcome = three_launches(
        tmp_path, "kill,rank=1,launch=2,kernel=scale", "--nproc-per-node", 2, status=killed
    )
    assert outcome.only("injected")["ranks"] == [1]
    assert "[1] use_after_free ended" in outcome.stdout and outcome.stdout.count("[1] overrun ended") == 1
    assert "rank 1 was killed by SIGKILL" in outcome.stderr


def test_a_stall_hangs_or_passes(tmp_path):
    outcome = three_launches(tmp_path, "stall,launch=1,kernel=fill", "--hang-timeout", 1, status=124)
    assert outcome.stdout == "overrun ended\n"
    assert ": stalled" in outcome.only("hang")["text"]

    outcome = three_launches(tmp_path, "stall,launch=1,kernel=fill,seconds=1", "--error-exitcode", 5)
    assert outcome.kinds() == ["injected"] and outcome.summary["seconds"] >= 1


def test_injections_that_differ_only_in_their_kernel_are_each_reported(tmp_path):
    first, second = (f"stall,launch=1,kernel={name},seconds=1" for name in ("scale", "fill(float"))
    outcome = three_launches(tmp_path, first, "--inject", second)
    assert outcome.kinds() == ["injected", "injected"]


@pytest.mark.parametrize(("skips_abort", "status"), [(0, 128 + signal.SIGABRT), (1, 1)])
def test_a_gpu_is_lost(skips_abort, status, tmp_path):
    flags = ("--env", f"HIP_SKIP_ABORT_ON_GPU_ERROR={skips_abort}")
    outcome = three_launches(tmp_path, "lose-gpu,launch=1,kernel=fill", *flags, status=status)
    assert outcome.stdout == "overrun ended\n"
    # HIP gives the error to whichever call follows the loss.
    symptom = r"hip(GetLastError|DeviceSynchronize)\(\) failed" if skips_abort else "GPU Hang"
    assert re.search(symptom, outcome.stderr)


def test_an_injection_that_never_happens_is_mentioned(tmp_path):
    outcome = three_launches(tmp_path, "kill,rank=1,launch=1")
    assert outcome.findings == [] and "nothing was injected" in outcome.stderr


def test_an_allocation_fails(tmp_path):
    outcome = three_launches(tmp_path, "fail,allocation=3", status=1)
    assert "hipMalloc(&old, group_size * sizeof(float)) failed: hipErrorOutOfMemory" in outcome.stderr
