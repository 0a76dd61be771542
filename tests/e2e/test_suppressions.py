"""Files of suppressions silence the findings that they name, and no others."""

import json

import pytest
from findings import line_of, make, recorded
from harness import BUILD, morgana, program

WITHOUT_LINES = {"MORGANA_SYMBOLIZER": ""}
OFFER = "a file for --suppressions:\n"


def saved(directory, text):
    path = directory / "known.txt"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def suppressing(directory, text, *names, **options):
    flags = ("--check", "all", "--suppressions", saved(directory, text))
    return make(directory, *names, flags=flags, **options)


def test_the_entries_that_are_printed_silence_their_findings(tmp_path):
    names = ("overrun", "leak", "missing_barrier", "streams_without_event")
    before = make(tmp_path, *names, flags=("--check", "all"), status=1)
    pasted = before.stderr.split(OFFER)[1].split("morgana:")[0]
    assert "    out-of-bounds:scale(float*, int)\n" in pasted

    after = suppressing(tmp_path, pasted, *names)
    assert set(after.kinds()) == set(before.kinds())
    assert all(finding["suppressed"] for finding in after.findings)
    assert not any(finding["suppressed"] for finding in before.findings)
    assert f"morgana: {len(after.findings)} findings were suppressed\n" in after.stderr
    assert "workgroup" not in after.stderr and OFFER not in after.stderr
    assert (after.summary["outcome"], after.summary["findings"]) == ("passed", 0)
    assert "## leak (suppressed)\n" in (tmp_path / "run1" / "summary.md").read_text()


def test_an_entry_must_match_the_kind_and_a_whole_name(tmp_path):
    entries = [
        "use-after-free:scale",  # The overrun's kernel, but another kind.
        "out-of-bounds:scal",
        "memory:term*",
        "*:reverse",
        f"unwritten-*:{line_of('memory.h', '+= term')}",
        "race:fill",  # Only one of the two kernels that race.
    ]
    names = ("overrun", "one_byte_too_few", "missing_barrier", "sum_never_cleared", "streams_without_event")
    outcome = suppressing(tmp_path, "\n".join(entries), *names, status=1)
    shown = {finding["kind"] for finding in outcome.findings if not finding["suppressed"]}
    silenced = {finding["sites"][0]["kernel"] for finding in outcome.findings if finding["suppressed"]}
    assert shown == {"out-of-bounds", "stream-race"}
    assert silenced == {"terminate(char*, int)", "void reverse<false>(float*)", "accumulate(float*, float)"}


def test_the_file_may_be_saved_as_editors_do(tmp_path):
    text = "\ufeff# Known\r\n\r\n\tOut-Of-Bounds : scale  # since 2.1\r\n\ufeffleak:*"
    outcome = suppressing(tmp_path, text, "overrun", "leak", env=WITHOUT_LINES)
    assert {finding["kind"] for finding in outcome.findings if finding["suppressed"]} == {
        "out-of-bounds",
        "leak",
    }


def test_suppressed_findings_do_not_use_up_the_limit(tmp_path):
    flags = ("--check", "memory", "--suppressions", saved(tmp_path, "out-of-bounds:*"))
    command = ("sh", "-c", '"$0" && exec "$0" fault', program("many_findings"))
    outcome = recorded(tmp_path, *command, flags=flags, status=134)
    assert outcome.kinds().count("out-of-bounds") > 1000 and outcome.summary["findings"] == 1
    assert "will report no more" not in outcome.stderr


def test_collectives_are_known_by_their_calls(tmp_path):
    flags = ("--check", "collectives", "--nproc-per-node", 2)
    flags += ("--suppressions", saved(tmp_path, "collective-mismatch:main.hip"))
    outcome = make(tmp_path, "counts_differ", program="collective_mistakes", flags=flags)
    assert outcome.only("collective-mismatch")["suppressed"]


def test_a_process_with_no_supervisor_reads_the_variable(tmp_path):
    command = ("env", "-u", "MORGANA_MONITOR", BUILD / "examples" / "mistakes", "overrun", "one_byte_too_few")
    env = {"MORGANA_CHECK": "memory", "MORGANA_SUPPRESSIONS": saved(tmp_path, "memory:scale")}
    stderr = morgana("run", "--sdk", "--", *command, env=env).stderr
    assert "scale" not in stderr and "\n    out-of-bounds:terminate(char*, int)\n" in stderr
    assert stderr.endswith("morgana: 2 findings were suppressed\n")  # The read and the write.


def test_a_suite_names_a_file_beside_it(tmp_path):
    saved(tmp_path, "memory:scale")
    tests = [
        {"name": name, "command": [str(BUILD / "examples" / "mistakes"), name]}
        for name in ("overrun", "leak")
    ]
    env = {"MORGANA_CHECK": "memory", **WITHOUT_LINES}
    suite = tmp_path / "suite.json"
    suite.write_text(
        json.dumps({"version": 1, "sdk": True, "env": env, "suppressions": "known.txt", "tests": tests})
    )
    result = json.loads(morgana("suite", suite, "--json", "--output-dir", tmp_path, status=1).stdout)
    assert [test["outcome"] for test in result["tests"]] == ["passed", "failed"]
    saved(tmp_path, "scale")
    assert "known.txt:1: an entry is" in morgana("suite", suite, "--output-dir", tmp_path, status=2).stderr


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("\r\n\r\nscale", "known.txt:3: an entry is KIND:NAME"),
        ("leak:", "an entry is KIND:NAME"),
        ("overflow:scale", "unknown kind 'overflow'"),
        ("memory-fault:scale", "'memory-fault' cannot be suppressed"),
        ("leak:\u00a0scale", "no-break space"),
        ("leak:\x1b[1mmemory.h\x1b[0m", "colour code"),
        ("leak:memory\u200b.h", "invisible character"),
        ("leak:*".encode("utf-16"), "is not UTF-8"),
        (b"#" * (2 << 20), "is too large"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_a_bad_file_is_explained(text, complaint, tmp_path):
    assert complaint in morgana("run", "--suppressions", saved(tmp_path, text), "--", "true", status=2).stderr
