"""`morgana run --record`."""

import json
import re
import shlex
import signal
from pathlib import Path

import pytest
from harness import MORGANA, execute, finish, morgana, on_gpu, program, wait_until
from markdown_it import MarkdownIt

pytestmark = pytest.mark.usefixtures("runs")


def summary(record):
    return json.loads(Path(record, "summary.json").read_text())


def manifest(record):
    return dict(line.split("=", 1) for line in Path(record, "manifest.txt").read_text().splitlines())


def test_a_record_holds_the_run():
    script = 'echo out$RANK; echo err$RANK >&2; echo $NCCL_DEBUG > "$MORGANA_ARTIFACTS_DIR/$RANK"'
    flags = ["--sdk", "--profile", "mi300x", "--nproc-per-node", 2, "--record", "my logs/a"]
    result = morgana("run", *flags, "-c", script)
    [record] = Path("my logs/a").iterdir()
    assert re.fullmatch(r"\d{8}T\d{6}Z", record.name)
    assert "[1] out1" in result.stdout
    assert str(record) in result.stderr

    files = {path.name: path.read_text() for path in [*record.glob("raw/*"), *record.glob("artifacts/*")]}
    outputs = {f"rank-{rank}.{kind}": f"{kind}{rank}\n" for rank in (0, 1) for kind in ("out", "err")}
    assert files == outputs | {"0": "INFO\n", "1": "INFO\n"}
    facts = manifest(record)
    assert [facts["profile"], facts["world_size"], facts["run_id"]] == ["mi300x", "2", record.name]
    assert script in facts["command"]
    assert facts["host"] == Path("/proc/sys/kernel/hostname").read_text().strip()
    assert all(
        re.fullmatch(r"\d+\.\d+\.\d+", facts[f"{part}_version"]) for part in ("morgana", "rocm", "rccl")
    )
    assert [summary(record)[key] for key in ("version", "outcome", "exit_status")] == [1, "passed", 0]
    assert (record / "summary.md").read_text().startswith("# Outcome: passed\n")


def test_json_says_what_the_summary_does():
    flags = ["--json", "--record", "logs", "--profile", "strix-halo", "--gtt", "8G"]
    report = json.loads(morgana("run", *flags, "true").stderr)
    assert report.items() <= summary(report["record"]).items()
    assert [report["run_id"], report["gtt_bytes"]] == [Path(report["record"]).name, 8 << 30]


def test_one_recorded_process_has_no_prefix_and_keeps_its_input():
    assert morgana("run", "--record", ".", "--run-id", "x", "cat", input="a\nb").stdout == "a\nb"
    assert Path("x/raw/rank-0.out").read_text() == "a\nb"


def test_an_earlier_run_is_never_overwritten():
    morgana("run", "--record", "logs", "--run-id", "x", "echo", "first")
    result = morgana("run", "--record", "logs", "--run-id", "x", "echo", "second", status=1)
    assert "earlier run" in result.stderr
    assert result.stdout == ""
    assert Path("logs/x/raw/rank-0.out").read_text() == "first\n"
    assert summary("logs/x")["outcome"] == "passed"

    for number in range(4):
        morgana("run", "--record", "many", "echo", number)
    assert {path.read_text() for path in Path("many").glob("*/raw/rank-0.out")} == {
        "0\n",
        "1\n",
        "2\n",
        "3\n",
    }


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, 137)])
def test_a_record_is_usable_during_and_after_an_interrupted_run(runs, number, status):
    process = runs.start("--record", ".", "--run-id", "x", "-c", "printf so-far; exec sleep 600", sleepers=1)
    assert [summary("x")[key] for key in ("outcome", "exit_status")] == ["unfinished", None]
    process.send_signal(number)
    finish(process, status=None)
    wait_until(lambda: not runs.leftovers(), "the run has ended")
    assert [summary("x")[key] for key in ("outcome", "exit_status")] == ["interrupted", status]
    assert Path("x/raw/rank-0.out").read_text() == "so-far"


def test_a_crash_is_recorded_with_its_signal():
    morgana("run", "--record", ".", "--run-id", "x", "-c", "kill -ABRT $$", status=134)
    assert summary("x")["ranks"] == [{"rank": 0, "node": 0, "exit_status": 134, "signal": "SIGABRT"}]
    assert "rank 0 was killed by SIGABRT" in Path("x/summary.md").read_text()


def test_no_secret_of_the_environment_is_recorded():
    flags = ["--record", "logs", "--env", "DB_PASSWORD=hush-given", "--env", "PLAIN=hush-plain"]
    command = ["true", "--token=hush-inherited", "hush-given"]
    morgana("run", *flags, *command, env={"HF_TOKEN": "hush-inherited", "OTHER": "hush-other"})
    [record] = Path("logs").iterdir()
    assert [path for path in record.rglob("*") if path.is_file() and "hush" in path.read_text()] == []
    assert summary(record)["command"] == ["true", "--token=***", "***"]


def test_the_command_stays_text():
    not_utf8 = "caf\udce9"
    morgana("run", "--record", ".", "--run-id", "x", "true", "<b>|*x*", "two\nhost=lines", not_utf8, "é")
    assert summary("x")["command"][1:] == ["<b>|*x*", "two\nhost=lines", "caf\ufffd", "é"]
    assert manifest("x")["host"] == summary("x")["host"]
    assert r"| Command | true '\<b\>\|\*x\*' 'two host=lines' " in Path("x/summary.md").read_text()


def test_a_markdown_parser_finds_only_text_in_the_summary():
    word = r"![a](b)|<i>*c*_d_`e`~~f~~&lt;\|"
    flags = ["--record", ".", "--run-id", "_x_"]
    on_gpu(program("traced"), "fault", "1", word, flags=flags, status=134)
    tokens = (
        MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(Path("_x_/summary.md").read_text())
    )
    inline = [token.children for token in tokens if token.type == "inline"]
    assert {child.type for children in inline for child in children} == {"text"}
    cells = ["".join(child.content for child in children) for children in inline]
    assert cells[cells.index("Run") + 1] == "_x_"
    assert shlex.split(cells[cells.index("Command") + 1])[-1] == word
    [finding] = json.loads(Path("_x_/findings.json").read_text())["findings"]
    assert "stray(int*)" in finding["text"]
    assert [token.content for token in tokens if token.type == "code_block"] == [finding["text"] + "\n"]


def test_a_record_that_lacks_some_output_does_not_say_passed():
    flags = ["--in-process", "--record", ".", "--run-id", "x"]
    result = execute("prlimit", f"--fsize={1 << 20}", MORGANA, "run", *flags, "seq", 300000, status=1)
    assert result.stdout.endswith("\n300000\n")
    assert summary("x")["outcome"] == "error"
    assert "output into the record" in summary("x")["reason"]


def test_a_record_that_cannot_be_made_stops_the_run_before_it_starts():
    Path("file").touch()
    assert "file" in morgana("run", "--record", "file/logs", "touch", "ran", status=1).stderr
    assert not Path("ran").exists()
