"""`morgana suite`."""

import json
import os
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from harness import MORGANA, finish, morgana, start, wait_until
from runs import write_script

pytestmark = pytest.mark.usefixtures("runs")

MIXED = [
    {"name": "good", "command": "true"},
    {"name": "bad", "command": "echo why >&2; exit 3"},
    {"name": "slow", "command": ["sleep", "600"], "timeout": 1},
    {"name": "absent", "command": ["./not-built"]},
    {"name": "crash", "command": "kill -SEGV $$"},
    {"name": "last", "command": "true"},
]
MIXED_FAILURES = """=== FAILED / SKIPPED RUNS (4 of 6) ===
bad: failed (exit status 3)
slow: timed-out (still running after 1 s)
absent: missing (command not found)
crash: failed (killed by SIGSEGV)
"""


def suite_file(tests, path="suite.json", **fields):
    Path(path).write_text(json.dumps({"version": 1, "tests": tests, **fields}))
    return path


def junit(path="junit-local.xml"):
    """Each case's name, and the kind of its first child: a failure, a skip or nothing."""
    cases = ElementTree.parse(path).iter("testcase")
    return {case.get("name"): next((child.tag for child in case), None) for case in cases}


def test_steps_run_in_order_with_their_own_settings():
    show = "echo $WORLD_SIZE $LOCAL_WORLD_SIZE $A $B $(ls /dev/dri | grep -c render) $(cat built)"
    tests = [
        {"name": "defaults", "command": show},
        {"name": "own", "command": show, "ranks": 4, "num_nodes": 2, "gpus_per_node": 3, "env": {"B": 7}},
    ]
    build = ["echo made > built; echo ranks $WORLD_SIZE", {"name": "warn", "command": "echo $A >&2"}]
    Path("tests-failed").write_text("from an earlier job")
    result = morgana("suite", suite_file(tests, build=build, ranks=2, env={"A": "a", "B": "b"}))
    assert result.stdout == "All 2 test(s) passed.\n"
    assert Path("build-local.out").read_text() == "=== step 1 ===\nranks 1\n=== warn ===\n"
    assert Path("build-local.err").read_text() == "=== step 1 ===\n=== warn ===\na\n"
    lines = [line.split("] ")[-1] for line in Path("test-local.out").read_text().splitlines()]
    assert lines == ["=== defaults ===", *["2 2 a b 2 made"] * 2, "=== own ===", *["4 2 a 7 3 made"] * 4]
    assert not Path("tests-failed").exists()
    assert junit() == {"defaults": None, "own": None}


@pytest.mark.parametrize(("flags", "status"), [([], 1), (["--non-gating"], 0)])
def test_tests_that_do_not_pass_are_listed(flags, status):
    assert morgana("suite", suite_file(MIXED), *flags, status=status).stdout == MIXED_FAILURES
    assert Path("tests-failed").read_text() == MIXED_FAILURES
    assert Path("test-local.out").read_text().endswith(MIXED_FAILURES)
    assert junit() == {"good": None, "last": None} | dict.fromkeys(
        ("bad", "slow", "absent", "crash"), "failure"
    )
    [tests] = ElementTree.parse("junit-local.xml").getroot()
    assert [tests.get("tests"), tests.get("failures")] == ["6", "4"]
    assert tests.findtext("testcase[@name='bad']/system-err") == "why\n"


def test_a_failure_is_no_timeout_even_if_clearing_up_takes_until_the_limit():
    untidy = {"name": "untidy", "command": "trap '' TERM; sleep 600 & exit 3", "timeout": 2}
    tries = (morgana("suite", suite_file([untidy]), status=1) for _ in range(3))  # The machine may stall.
    assert any("untidy: failed (exit status 3)" in result.stdout for result in tries)


def test_a_failed_build_skips_the_tests_and_fails_even_a_non_gating_job():
    build = ["echo fine >&2", "seq 1 200 >&2; exit 2", "touch ran"]
    file = suite_file([{"name": "a", "command": "touch ran"}], build=build)
    stderr = morgana("suite", "--non-gating", file, status=1).stderr
    assert "build-local.err -----\n141\n" in stderr
    assert "\n200\n" in stderr
    assert not Path("ran").exists()
    assert junit() == {"step 1": None, "step 2": "failure", "step 3": "skipped", "a": "skipped"}


def test_logs_are_named_after_the_slurm_job_and_go_where_it_was_submitted():
    file = suite_file([{"name": "a", "command": "true"}])
    morgana("suite", file, env={"SLURM_JOB_ID": 4711, "SLURM_SUBMIT_DIR": "submitted"})
    logs = {"build-4711.out", "build-4711.err", "test-4711.out", "test-4711.err", "junit-4711.xml"}
    assert {path.name for path in Path("submitted").glob("[!.]*")} == logs
    morgana("suite", file, "--output-dir", "my logs", "--junit", "reports/gpu.xml")
    assert Path("my logs/test-local.out").exists()
    assert junit("reports/gpu.xml") == {"a": None}


def failing_suite(name, then="true"):
    return suite_file(
        [{"name": name, "command": f"echo from {name}; {then}; test -e mended"}], f"{name}.json"
    )


def test_a_second_suite_keeps_the_results_of_the_first():
    morgana("suite", failing_suite("unit"), status=1)
    other = suite_file([{"name": "other", "command": "true"}])
    assert "now in ./*-local-unit.*" in morgana("suite", other).stderr
    assert [junit(), junit("junit-local-unit.xml")] == [{"other": None}, {"unit": "failure"}]
    assert "from unit" in Path("test-local-unit.out").read_text()
    assert Path("tests-failed").read_text().splitlines() == [
        "suite unit.json, in test-local-unit.out:",
        "=== FAILED / SKIPPED RUNS (1 of 1) ===",
        "unit: failed (exit status 1)",
    ]

    Path("mended").touch()
    morgana("suite", "unit.json")
    reports = {path.name: junit(path) for path in Path().glob("junit-*")}
    assert reports == {"junit-local.xml": {"unit": None}, "junit-local-suite.xml": {"other": None}}
    assert not Path("tests-failed").exists()


@pytest.mark.parametrize("second", ["one", "two"], ids=["the same suite", "another"])
def test_suites_that_run_at_once_have_files_of_their_own(second):
    wait = "touch in$$; until [ $(ls in* | wc -l) = 2 ]; do sleep 0.01; done"
    files = [failing_suite(name, wait) for name in ("one", second)]
    processes = [start(MORGANA, "suite", "--json", file) for file in files]
    reports = [json.loads(finish(process, status=1).stdout)["junit"] for process in processes]
    assert len(set(reports)) == 2
    for name, report in zip(("one", second), reports, strict=True):
        log = Path(report.replace("junit-", "test-")).with_suffix(".out")
        assert junit(report) == {name: "failure"}
        assert log.read_text().count("from ") == 1
        assert f"suite {name}.json, in {log}:\n" in Path("tests-failed").read_text()


def test_tests_failed_has_each_suites_latest_job_until_it_is_deleted():
    def failed_after(file, job):
        morgana("suite", "--non-gating", file, env={"SLURM_JOB_ID": job})
        return re.findall(r"^(\w+): failed", Path("tests-failed").read_text(), re.MULTILINE)

    one, two = failing_suite("one"), failing_suite("two")
    assert [failed_after(one, 1), failed_after(one, 2)] == [["one"], ["one"]]
    assert Path("tests-failed").read_text().startswith("=== FAILED")
    assert failed_after(two, 3) == ["one", "two"]
    Path("tests-failed").unlink()
    assert failed_after(two, 4) == ["two"]
    assert len(list(Path().glob("junit-?.xml"))) == 4


def test_junit_is_written_in_place_and_a_bad_place_is_named_first():
    file = suite_file([{"name": "a", "command": "touch ran"}])
    Path("directory").mkdir()
    assert "cannot write directory" in morgana("suite", file, "--junit", "directory", status=1).stderr
    assert not Path("ran").exists()
    Path("link.xml").symlink_to("directory/report.xml")
    morgana("suite", file, "--junit", "link.xml")
    assert junit("directory/report.xml") == {"a": None}


def test_paths_are_relative_to_the_file():
    Path("my ci").mkdir()
    Path("my ci/gpu.json").write_text('{"version": 1, "base": "mi210", "gpus_per_node": 3}')
    tests = [{"name": "a", "command": "ls /dev/dri > here"}]
    morgana("suite", suite_file(tests, "my ci/suite.json", workdir=".", profile="gpu.json"))
    assert Path("my ci/here").read_text().count("renderD") == 3


def test_one_task_of_srun_has_the_steps_nodes_and_not_the_profiles(tmp_path):
    morgana("profile", "create", "pod", "--num-nodes", 2)
    write_script(tmp_path / "tools/srun", 'while [ "${1#--}" != "$1" ]; do shift; done; exec "$@"')
    test = {"name": "a", "command": "echo $WORLD_SIZE", "launcher": "srun", "num_nodes": 1}
    path = f"{tmp_path}/tools:{os.environ['PATH']}"
    morgana("suite", suite_file([test], profile="pod"), env={"PATH": path})
    assert Path("test-local.out").read_text() == "=== a ===\n1\n"


def test_names_and_output_stay_text_in_junit_and_json():
    name = '<a href="x">&amp;é'
    file = suite_file([{"name": name, "command": r"printf '\033[31m]]></x>\0\377'; exit 1"}])
    report = json.loads(morgana("suite", "--json", file, status=1).stdout)
    assert [(test["name"], test["outcome"], test["exit_status"]) for test in report["tests"]] == [
        (name, "failed", 1)
    ]
    [case] = ElementTree.parse(report["junit"]).iter("testcase")
    assert [case.get("name"), case.findtext("system-out")] == [name, "?[31m]]></x>?\ufffd\n"]


def test_white_space_survives_in_junit():
    file = suite_file([{"name": "a", "command": r"printf '1%%\r2%%\r\n\tdone\n'; exit 1"}])
    report = json.loads(morgana("suite", "--json", file, status=1).stdout)
    [case] = ElementTree.parse(report["junit"]).iter("testcase")
    assert case.findtext("system-out") == "1%\r2%\r\n\tdone\n"


def test_an_interrupted_suite_still_reports(runs):
    file = suite_file([{"name": "a", "command": ["sleep", "600"]}, {"name": "b", "command": "true"}])
    process = start(MORGANA, "suite", "--non-gating", file)
    wait_until(lambda: runs.processes("sleep"), "the first test runs")
    process.terminate()
    assert "(2 of 2)" in finish(process, status=143).stdout
    assert junit() == {"a": "failure", "b": "skipped"}


def test_a_file_from_windows():
    text = '{\r\n"version": 1, "profile": "MI300X",\r\n'
    text += '"tests": [{"name": "a", "command": "true", "ranks": "2"}]}'
    Path("suite.json").write_bytes(text.encode("utf-8-sig"))
    morgana("suite", "suite.json")
    Path("suite.json").write_bytes(text.encode("utf-16"))
    assert "not UTF-8" in morgana("suite", "suite.json", status=2).stderr


@pytest.mark.parametrize(
    ("test", "message"),
    [
        ({"rank": 2}, 'test 2: unknown field "rank" (choose from'),
        ({"ranks": 0}, '"ranks" must be a whole number'),
        ({"timeout": "5m"}, '"timeout" must be a whole number'),
        ({"ranks": 3, "num_nodes": 2}, "3 ranks cannot be spread evenly"),
        ({"ranks": 65}, "a GPU for each of 65 ranks"),
        ({"profile": "mi9"}, "unknown profile 'mi9'"),
        ({"launcher": "ssh"}, "unknown launcher 'ssh'"),
        ({"env": ["A=1"]}, '"env" must be an object'),
        ({"env": {"A": True}}, "the variable A must be text"),
        ({"sdk": "no"}, '"sdk" must be true or false'),
        ({"command": []}, '"command" must be'),
        ({"command": " \t\r\n"}, '"command" is blank'),
        ({"command": "# later\n "}, '"command" is blank'),
        ({"command": [""]}, '"command" is blank'),
        ({"command": ["sleep", 1]}, "word 2"),
        ({"name": "first"}, "used twice"),
    ],
)
def test_a_mistake_is_named_before_anything_runs(test, message):
    tests = [{"name": "first", "command": "true"}, {"name": "second", "command": "true", **test}]
    assert message in morgana("suite", suite_file(tests, build=["touch ran"]), status=2).stderr
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"version": 1,\n"tests": [,]}', "suite.json:2: "),
        ('{"version": 2, "tests": []}', '"version" must be 1'),
        ('{"version": 1, "tests": []}', "at least one test"),
        ("[]", "a suite is a JSON object"),
        ('{"name": "\\u0000"}', ":1: text cannot hold \\u0000: remove it\n"),
        ('{"\\u0000": 1}', ":1: text cannot hold \\u0000: remove it\n"),
        ('{"name": "\\ud800"}', "half of a surrogate pair"),
        ('{"name": "a\tb"}', "write \\t for a tab"),
        ('{"name": "a\n}', ":1: the line ends inside a text"),
        ('{"timeout": NaN}', "JSON has no NaN"),
        ('{"sdk": True}', "as true, false and null"),
        ('{"name": "a', "the file ends inside a text"),
        ('{"name": \x01}', "an invisible character"),
        ('{\u200b"name": "a"}', "an invisible character"),
    ],
)
def test_a_broken_file_is_refused(text, message):
    Path("suite.json").write_text(text)
    assert message in morgana("suite", "suite.json", status=2).stderr
