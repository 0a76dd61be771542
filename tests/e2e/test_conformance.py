"""The conformance runner: its counts, and that it outlives the programs that it runs."""

import json
import sys

import pytest
from conformance.suite import SUITES, Run, load
from harness import ROOT, execute

# Speaks googletest's protocol. Each case does what its name says.
IMITATION_GTEST = """
import os, sys, time
options = dict(word.partition("=")[::2] for word in sys.argv[2:])
if "--gtest_list_tests" in options:
    print("a banner\\nGroup.  # TypeParam = int", *sys.argv[1].split(), sep="\\n  ")
    sys.exit()
status = 0
for name in open(options["--gtest_flagfile"]).read().strip().partition("=")[2].split(":"):
    print("[ RUN      ]", name, flush=True)
    if "crashes" in name:
        os.abort()
    if "hangs" in name:
        time.sleep(600)
    word = "FAILED" if "fails" in name else "SKIPPED" if "skips" in name else "OK"
    status = 3 if "spoils_exit" in name else status or word == "FAILED"
    print(f"unfinished line[ {word:>8} ] {name}, where GetParam() = 1 (0 ms)", flush=True)
sys.exit(status)
"""


def gtest(cases, **settings):
    return {"gtest": ["python3", "-c", IMITATION_GTEST, cases], **settings}


def conformance(*arguments, **options):
    return execute(
        sys.executable, "-m", "conformance", *arguments, env={"PYTHONPATH": ROOT / "tests"}, **options
    )


def run_suite(directory, status, *runs, **fields):
    """Returns the table, and the outcome of each case."""
    path = directory / "suite.json"
    path.write_text(json.dumps({"version": 1, "title": "a|b", "runs": runs, **fields}))
    table = conformance(path, "--output", directory / "output", status=status).stdout
    results = json.loads((directory / "output" / "suite.json").read_text())["results"]
    return table, {result["case"].removeprefix("Group."): result["outcome"] for result in results}


def test_cases_after_a_crash_or_a_hang_still_run(tmp_path):
    run = gtest("first crashes fails hangs skips DISABLED_one unwanted last/0", seconds=3)
    table, outcomes = run_suite(tmp_path, 1, run, exclusions=[{"cases": "unwanted", "reason": "too large"}])
    assert outcomes == {
        "first": "passed",
        "crashes": "failed",
        "fails": "failed",
        "hangs": "failed",
        "skips": "skipped",
        "unwanted": "excluded",
        "last/0": "passed",
    }
    assert "| `suite` | a\\|b | 2 | 3 | 1 | 1 |" in table
    assert "excludes `unwanted`: too large" in table


@pytest.mark.parametrize(
    "run",
    [
        gtest("spoils_exit"),
        gtest("one", select="another"),
        {"gtest": ["/no/such/program"]},
        {"command": ["false"]},
        {"command": ["echo", "bad"], "expect": "good"},
        {"pytest": ["tests/no_such_test.py"]},
    ],
    ids=["bad exit", "empty selection", "missing program", "command fails", "wrong output", "pytest error"],
)
def test_trouble_outside_a_case_is_a_failure(tmp_path, run):
    _, outcomes = run_suite(tmp_path, 1, {"command": ["true"]}, run)
    assert list(outcomes.values()).count("failed") == 1


def test_passing_suite_exits_with_zero(tmp_path):
    command = {"command": ["printenv", "WORD"], "expect": "^good"}
    _, outcomes = run_suite(tmp_path, 0, gtest("one skips"), command, each_run={"env": {"WORD": "good"}})
    assert outcomes == {"one": "passed", "skips": "skipped", "printenv WORD": "passed"}


def test_sample_takes_from_every_group():
    listed = {f"{kind}/{size}": f"  # {size}" for kind in ("f16", "f32", "other") for size in range(50)}
    chosen = Run(gtest=["program"], select=r"^(f\d+)/.* # \d$", sample=3).choose(listed)
    assert [name.split("/")[0] for name in chosen] == 3 * ["f16"] + 3 * ["f32"]
    assert all(int(name.split("/")[1]) < 10 for name in chosen)


def test_mistakes_are_named(tmp_path):
    assert "unknown suite 'rocblass'" in conformance("rocblass", status=2).stderr
    path = tmp_path / "suite.json"
    path.write_text(json.dumps({"version": 1, "title": "", "runs": [{"command": ["true"], "second": 1}]}))
    assert "'second'" in conformance(path, status=2).stderr


def test_every_suite_is_valid_and_its_exclusions_are_documented():
    page = (ROOT / "docs" / "conformance.md").read_text()
    for suite in map(load, SUITES.glob("*.json")):
        assert f"`{suite.name}`" in page
        for exclusion in suite.exclusions:
            assert exclusion.cases in page.replace("\\|", "|")


def test_quick_slice_of_rocms_own_tests(tmp_path):
    conformance(SUITES.parent / "quick.json", "--output", tmp_path, timeout=900)
    outcomes = [result["outcome"] for result in json.loads((tmp_path / "quick.json").read_text())["results"]]
    assert outcomes.count("passed") == len(outcomes) > 10
