"""morgana report, as far as it can be tested without a browser."""

import csv
import json
import random
import shutil
import struct
from pathlib import Path

import pytest
from harness import morgana, on_gpu, program
from traces import MARKUP, Page, Trace

pytestmark = pytest.mark.usefixtures("runs")

# What a turn of known_mix's loop holds, by its source.
LOOP = {"matrix": 1, "vector": 4, "scalar": 2, "lds": 1, "control": 1, "branch": 1}
WAVES = 4


def record(*command, flags=(), **options):
    on_gpu(*command, flags=("--record", ".", "--run-id", "x", *flags), **options)


def report(*arguments):
    return json.loads(morgana("report", "--json", *arguments).stdout)


def mix_of(turns, *flags):
    record(program("traced"), "mix", turns, flags=flags)
    [kernel] = (kernel for kernel in report("x")["kernels"] if kernel["name"] == "known_mix(int)")
    assert kernel["instructions"] == pytest.approx(WAVES * turns * sum(LOOP.values()), abs=WAVES * 10)
    return kernel


def test_the_mix_of_a_short_kernel_is_exact():
    kernel = mix_of(1000)
    assert not kernel["mix_is_sampled"]
    assert sum(kernel["mix"].values()) == kernel["instructions"]
    assert {name: count // (WAVES * 1000) for name, count in kernel["mix"].items() if count > 100} == LOOP


@pytest.mark.parametrize("engine", ["interp", "jit"])
def test_the_mix_of_a_long_kernel_is_sampled(engine):
    kernel = mix_of(100_000, "--engine", engine)
    assert kernel["mix_is_sampled"]
    assert (kernel["compiled_instructions"] > 0) == (engine == "jit")
    shares = {name: count / (WAVES * 100_000) for name, count in kernel["mix"].items()}
    assert shares == pytest.approx(dict.fromkeys(shares, 0) | LOOP, abs=0.01)


def test_the_mix_of_lockstep_code_is_sampled_by_workgroups():
    record(program("traced"), "wide_mix", 20_000, flags=("--engine", "jit"))
    [kernel] = (kernel for kernel in report("x")["kernels"] if kernel["name"] == "known_mix(int)")
    assert kernel["mix_is_sampled"]
    assert kernel["compiled_instructions"] > kernel["instructions"] / 2
    shares = {name: count / sum(kernel["mix"].values()) * 10 for name, count in kernel["mix"].items()}
    assert shares == pytest.approx(dict.fromkeys(shares, 0) | LOOP, abs=0.05)


def test_names_commands_and_output_stay_text():
    script = '"$0" markup; printf "%s\\377\\n" "$1"'
    record("sh", "-c", script, program("traced"), MARKUP)
    assert morgana("report", "x", "--csv", "k.csv").stdout.startswith("The page is in x/report.html\n")
    page = Page("x/report.html")
    assert [tag for tag, _ in page.tags if tag in ("script", "img")] == ["script", "script"]
    assert MARKUP in page.run["summary"]["command"]
    assert MARKUP in [kernel["name"] for kernel in page.run["totals"]["kernels"]]
    assert page.run["outputs"][0]["text"].strip() == MARKUP + "\ufffd"
    with Path("k.csv").open(newline="") as table:
        rows = {row["name"]: (row["count"], row["control"]) for row in csv.DictReader(table)}
    assert rows == {"'" + MARKUP: ("1", "1"), "void brief<int>()": ("1", "6")}


def test_a_record_that_has_been_moved_gives_the_same_trace():
    record(program("traced"), "fault", flags=["--trace", "first.json"], status=134)
    shutil.move("x", "else where")
    assert report("else where", "-o", "p.html", "--trace", "second.json")["page"] == "p.html"
    assert Trace("first.json").events == Trace("second.json").events
    run = Page("p.html").run
    assert "emulator's" in run["caveat"]
    assert [finding["kind"] for finding in run["findings"]] == ["memory-fault"]
    assert run["summary"]["ranks"] == [{"rank": 0, "node": 0, "exit_status": 134, "signal": "SIGABRT"}]


def events_of(journal):
    """The kind and offset of each, by src/journal/format.h."""
    offset = 112
    while (event := struct.unpack_from("II", journal, offset))[0]:
        yield event[0], offset
        offset += event[1]


def with_word(journal, offset, value):
    return journal[:offset] + struct.pack("q", value) + journal[offset + 8 :]


def test_damaged_journals_are_named_and_the_rest_is_shown():
    record(program("traced"), "launches", 100)
    [journal] = Path("x/events").glob("*.journal")
    whole = journal.read_bytes()
    used = len(whole.rstrip(b"\0"))
    last = dict(events_of(whole))
    kernel, memory = last[3], last[5]
    for content, warning in [
        (whole[:kernel], "later events"),
        (with_word(whole, kernel + 16, -1), "later events"),  # Its end.
        (with_word(whole, memory + 16, -(1 << 50)), "later events"),  # More is freed than there is.
        (with_word(whole, 40, 1 << 62), "empty or damaged"),  # The last sign of life.
        (b"", "empty or damaged"),
        (whole[:8] + b"\x63" + whole[9:], "has version 99"),
        (whole[: used // 16 * 8 + 1], "later events"),
        (whole[: used // 2] + b"\xff" * used, "later events"),
    ]:
        journal.with_name("other.journal").write_bytes(content)
        result = report("x")
        [message] = result["warnings"]
        assert "other.journal" in message
        assert warning in message
        assert sum(kernel["count"] for kernel in result["kernels"]) >= 101


def test_no_damage_to_a_journal_stops_the_report():
    record(program("traced"), "copies", flags=["--gpus-per-node", 2])
    [journal] = Path("x/events").glob("*.journal")
    whole = journal.read_bytes()
    generator = random.Random(1)
    for _ in range(100):
        offset = generator.randrange(0, len(whole.rstrip(b"\0")), 4)
        journal.write_bytes(
            with_word(whole, offset, generator.choice([0, 1, -1, 1 << 31, 1 << 62, -(1 << 63)]))
        )
        morgana("report", "x", "--trace", "t.json", "--csv", "k.csv")
        assert all(event["end"] < 1 << 57 for event in Trace("t.json").slices)
        assert Page("x/report.html").run["drawing"]["end"] > 0


@pytest.mark.parametrize("name", ["findings.json", "events/run.json"])
def test_a_newer_part_of_a_record_is_refused(name):
    morgana("run", "--record", ".", "--run-id", "x", "true")
    Path("x", name).write_text('{"version": 2}')
    assert f"x/{name} has version 2" in morgana("report", "x", status=1).stderr


def test_a_run_without_a_gpu_has_a_page():
    morgana("run", "--record", ".", "--run-id", "x", "false", status=1)
    assert report("x")["kernels"] == []
    shutil.rmtree("x/events")
    assert report("x")["warnings"] == ["x has no events"]
    assert Page("x/report.html").run["summary"]["outcome"] == "failed"


@pytest.mark.parametrize(
    ("summary", "message"),
    [
        (None, "x is not the record of a run"),
        ('{"version": 1}', "x is not the record of a run"),
        ('{"version": 2}', "has version 2"),
        ('{\n"version"', "x/summary.json:2:"),
    ],
)
def test_what_is_not_a_record_is_refused(summary, message):
    if summary:
        Path("x").mkdir()
        Path("x/summary.json").write_text(summary)
    assert message in morgana("report", "x", status=1).stderr


def test_mistakes_in_the_command_line():
    assert "--record" in morgana("report", status=2).stderr
    morgana("run", "--record", ".", "--run-id", "x", "true")
    assert "--csv needs a value" in morgana("report", "x", "--csv", "", status=2).stderr
    assert "cannot write missing/p.html" in morgana("report", "x", "-o", "missing/p.html", status=1).stderr
    assert "No space left" in morgana("report", "x", "-o", "/dev/full", status=1).stderr
