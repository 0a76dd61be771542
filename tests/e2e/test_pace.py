"""The waves of a workgroup keep the hardware's pace, so races that a GPU always wins are won here too."""

import re

import pytest
from findings import recorded
from harness import on_gpu, program

RACES = 2 * 8 * 3  # Memories, shapes and writers.


def lost_races(stdout):
    assert stdout.count(" wrong\n") == RACES
    return re.findall(r"^.*: [1-9]\d* wrong", stdout, re.MULTILINE)


@pytest.mark.parametrize("engine", ["interp", "jit"])
@pytest.mark.parametrize("profile", ["mi350x", "strix-halo"], ids=["wave64", "wave32"])
def test_a_late_write_does_not_overtake_the_siblings_reads(profile, engine):
    done = on_gpu(program("pace"), flags=("--profile", profile, "--engine", engine))
    assert lost_races(done.stdout) == []
    assert "morgana:" not in done.stderr


@pytest.mark.parametrize("profile", ["mi350x", "strix-halo"], ids=["wave64", "wave32"])
def test_the_race_check_names_the_race_and_keeps_the_pace(profile, tmp_path):
    flags = ("--profile", profile, "--check", "race")
    outcome = recorded(tmp_path, program("pace"), flags=flags, env={"MORGANA_SYMBOLIZER": ""}, status=1)
    assert lost_races(outcome.stdout) == []
    assert "lds-race" in outcome.kinds()


def test_a_shuffled_schedule_breaks_the_pace():
    assert lost_races(on_gpu(program("pace"), flags=("--schedule-seed", 1)).stdout) != []


def late_workgroups(*flags):
    done = on_gpu(program("pace"), "a_small_grid_starts_together", flags=flags)
    return int(re.search(r"^(\d+) late", done.stdout, re.MULTILINE)[1])


@pytest.mark.parametrize("engine", ["interp", "jit"])
@pytest.mark.parametrize("threads", [1, 3])
def test_no_workgroup_of_a_small_grid_starts_after_another_has_signalled(threads, engine):
    assert late_workgroups("--threads", threads, "--engine", engine) == 0


def test_a_shuffled_schedule_lets_workgroups_start_late():
    assert late_workgroups("--threads", 1, "--schedule-seed", 1) > 0
