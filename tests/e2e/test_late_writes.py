"""The advice for a read of unwritten memory depends on whether a write was on its way."""

import pytest
from findings import recorded
from harness import program

LATER = "it is written only later, in"


def run(directory, scenario, *flags, status=1):
    command, env = (program("checked_memory"), scenario), {"MORGANA_SYMBOLIZER": ""}
    return recorded(directory, *command, flags=("--check", "memory", *flags), env=env, status=status)


@pytest.mark.parametrize(
    ("scenario", "advice", "writer"),
    [
        ("lds_without_barrier", "a barrier is missing", "mirror<true>"),
        ("global_without_barrier", "a barrier is missing", "mirror<false>"),
        ("across_workgroups", "workgroups run in any order", "mirror<false>"),
        ("across_streams", "the read does not wait for the write", "put_when_told"),
    ],
)
def test_a_read_that_came_too_soon_names_the_write(scenario, advice, writer, tmp_path):
    (finding,) = run(tmp_path, scenario).findings
    assert finding["advice"].startswith(advice) and "write it first" not in finding["text"]
    (write,) = (site for site in finding["sites"] if site["role"] == LATER)
    assert writer in write["kernel"]


@pytest.mark.parametrize(
    "scenario", ["written_after_a_barrier", "written_by_the_reader", "written_by_a_later_kernel"]
)
def test_a_write_that_is_ordered_after_the_read_is_no_race(scenario, tmp_path):
    (finding,) = run(tmp_path, scenario).findings
    assert "write it first" in finding["advice"] and LATER not in finding["text"]


def test_the_read_is_reported_though_its_kernel_never_ends(tmp_path):
    assert run(tmp_path, "unwritten_pointer", status=134).kinds() == ["unwritten-memory", "memory-fault"]
    hung = run(tmp_path, "unwritten_before_a_hang", "--hang-timeout", 1, status=124)
    assert hung.kinds() == ["unwritten-memory", "hang"]
