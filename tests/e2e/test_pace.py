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
