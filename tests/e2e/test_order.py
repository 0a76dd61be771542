"""--check race between ranks, GPUs, copies and workgroups: what orders accesses, and what only seems to."""

import re

import pytest
from findings import recorded
from harness import ROOT, program

RACE = ("--check", "race", "--gpus-per-node", 2)
WITHOUT_LINES = {"MORGANA_SYMBOLIZER": ""}


def line_of(text):
    lines = (ROOT / "tests/e2e/programs/order.hip").read_text().splitlines()
    return f"order.hip:{next(number for number, line in enumerate(lines, 1) if text in line)}"


def run(directory, *cases, flags=(), **options):
    return recorded(directory, program("order"), *cases, flags=(*RACE, *flags), **options)


def test_each_flaw_between_two_ranks_is_named_with_both_sides(tmp_path):
    outcome = run(tmp_path, "ranks_exchange", flags=("--nproc-per-node", 2), status=1)
    flaws = {}
    for finding in outcome.findings:
        first, second = finding["sites"]
        flaws.setdefault(int(re.search(r"Flaw\)(\d)", first["kernel"])[1]), set()).add(finding["kind"])
        assert first["kernel"] == second["kernel"]
        assert {(first["rank"], first["gpu"]), (second["rank"], second["gpu"])} == {(0, 0), (1, 1)}
        assert {first["source"], second["source"]} == {
            line_of("peers->values[i] ="),
            line_of("+= own->values"),
        }
        assert first["instruction"].startswith("global_") and "on rank 0, GPU 0" in finding["text"]
        assert "hipStreamWaitEvent" not in finding["advice"]
    # By their numbers in `enum Flaw`.
    assert flaws == {
        1: {"missing-release"},
        2: {"narrow-scope"},
        3: {"missing-acquire"},
        4: {"rank-race"},
        5: {"rank-race"},
        6: {"rank-race"},
    }
    assert "__ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_SYSTEM" in outcome.only("narrow-scope")["advice"]


@pytest.mark.parametrize("flags", [(), ("--threads", 3, "--schedule-seed", 2)], ids=["in order", "shuffled"])
def test_right_programs_have_no_findings(flags, tmp_path):
    outcome = run(tmp_path, flags=flags)
    assert (outcome.findings, outcome.stdout.count(" ok\n")) == ([], 7)


@pytest.mark.parametrize(
    ("scenario", "kinds"),
    [
        ("coherent_data_without_a_wait", ["unfinished-store"]),
        ("acquire_and_then_read_and_wait", ["missing-acquire"]),
        ("atomics_at_two_addresses", ["workgroup-race"]),
        ("nontemporal_accesses", ["workgroup-race"]),
        ("volatile_lds", ["lds-race"]),
        ("one_segment_at_two_addresses", ["stream-race"]),
        ("gpus_stay_in_their_caches", ["narrow-scope", "stale-flag"]),
    ],
)
def test_what_only_seems_to_order(scenario, kinds, tmp_path):
    outcome = run(tmp_path, scenario, env=WITHOUT_LINES, status=1)
    assert sorted(set(outcome.kinds())) == kinds
    assert "not checked" not in outcome.stderr


def test_copies_race_even_if_one_side_has_long_ended(tmp_path):
    outcome = run(tmp_path, "copies_without_events", env=WITHOUT_LINES, status=1)
    assert outcome.kinds() == ["stream-race"] * 2
    copies = [site for finding in outcome.findings for site in finding["sites"] if "SDMA" in site["kernel"]]
    assert sorted("write" in site["role"] for site in copies) == [False, True]


def test_the_run_says_when_the_history_was_too_short_and_goes_on_checking(tmp_path):
    outcome = run(tmp_path, "more_than_the_history_holds", env=WITHOUT_LINES, status=1)
    assert set(outcome.kinds()) == {"workgroup-race"}
    (line,) = (line for line in outcome.stderr.splitlines() if "not checked for races" in line)
    assert "millions" in line
