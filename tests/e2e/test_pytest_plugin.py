"""The plugin for pytest, on test files that make mistakes in their own process and in others."""

import json
import signal
import sysconfig
from pathlib import Path
from xml.etree import ElementTree

import pytest
from harness import BUILD, MORGANA, ROOT, environment, in_sdk, on_gpu, program

PRELUDE = f"""
import ctypes, os, subprocess, pytest
from ctypes import c_size_t, c_void_p

def gpu():
    library = ctypes.CDLL({str(BUILD / "tests/python_extension")!r})
    library.allocate.restype = library.join.restype = c_void_p
    return library

def word():
    return c_void_p(gpu().allocate(c_size_t(4)))

def mistake(*words):
    subprocess.run([{str(BUILD / "examples/mistakes")!r}, *words])
"""
MISTAKES = """
def test_clean(): gpu().double_values(word(), c_size_t(1))
def test_race_that_is_not_awaited(): gpu().race_for(word())
def test_clean_after_race(): gpu().synchronize()
def test_same_race(): gpu().race_for(word())
@pytest.mark.skip(reason="not today")
def test_skipped(): pass
def test_fault(): gpu().race_for(c_void_p(0x1000)); gpu().synchronize()
def test_child_and_assertion(): mistake("missing_barrier"); assert 1 == 2
def test_hang(): gpu().wait_for(word()); gpu().synchronize()
def test_last(): pass
"""
EXPECTED = {
    "test_clean": [],
    "test_race_that_is_not_awaited": ["failure", "race", "store_id"],
    "test_clean_after_race": [],
    "test_same_race": ["failure", "race", "store_id"],
    "test_skipped": ["skipped", "not today"],
    "test_fault": ["write to an unmapped address 0x1000"],
    "test_child_and_assertion": ["failure", "assert 1 == 2", "races.h"],
    "test_hang": ["the job hangs", "await_flag"],
    "test_last": [],
}
CHECKED = ["--check", "race", "--hang-timeout", "1"]

pytestmark = pytest.mark.usefixtures("runs")


def run_pytest(source, *arguments, flags=None, status=1):
    """With the SDK's Python, which can load HIP. Without `flags` there is no `morgana run` around it."""
    program("python_extension")
    Path("test_it.py").write_text(PRELUDE + source)
    env = {
        "PYTHONPATH": f"{ROOT / 'python'}:{sysconfig.get_path('purelib')}",
        "PYTEST_PLUGINS": "pytest_morgana",
        "PYTHONDONTWRITEBYTECODE": None,
        "PATH": f"{MORGANA.parent}:{environment()['PATH']}",
    }
    command = [
        "sh",
        "-c",
        'ulimit -c 0; exec python3 -m pytest test_it.py --junitxml=junit.xml "$@"',
        "sh",
        *arguments,
    ]
    if flags is None:
        return in_sdk(*command, env=env, status=status)
    return on_gpu(*command, flags=flags, env=env, status=status)


def check_junit(expected):
    cases = list(ElementTree.parse("junit.xml").iter("testcase"))
    assert sorted(case.get("name") for case in cases) == sorted(expected)
    for case in cases:
        text = "".join(f"{part.tag} {part.get('message')} {part.text}" for part in case)
        words = expected[case.get("name")]
        assert all(word in text for word in words) if words else not text, (case.get("name"), text)


def test_each_mistake_fails_its_own_test_and_the_rest_still_run():
    result = run_pytest(MISTAKES, flags=CHECKED)
    check_junit(EXPECTED)
    assert "5 failed, 3 passed, 1 skipped" in result.stdout
    assert "await_flag" in result.stdout


@pytest.mark.conformance
def test_xdist():
    run_pytest(MISTAKES, "-n", "2", "--morgana=mi350x", f"--morgana-options={' '.join(CHECKED)}")
    check_junit(EXPECTED)


def test_without_a_wrapper_and_with_an_expected_finding():
    source = """
NAME = open("/sys/class/drm/card0/device/product_name").read()
def test_profile(): assert "MI355X" in NAME
@pytest.mark.xfail(strict=True, reason="known")
def test_race(): gpu().race_for(word())
"""
    run_pytest(source, "--morgana=mi355x", "--morgana-options=--check race", status=0)
    check_junit({"test_profile": [], "test_race": ["skipped", "known"]})


@pytest.mark.conformance
def test_the_marker_gives_a_profile_ranks_and_checks():
    source = """
@pytest.mark.morgana("mi355x", ranks=2, check="race")
def test_ranks():
    open("rank" + os.environ["RANK"], "w").write(open("/sys/class/drm/card1/device/product_name").read())
    if os.environ["RANK"] == "1":
        gpu().race_for(word())
        gpu().synchronize()
@pytest.mark.morgana(rank=2)
def test_bad_argument(): pass
@pytest.mark.morgana("mi9000")
def test_bad_profile(): pass
def test_plain(): assert not os.path.exists("/dev/kfd")
"""
    run_pytest(source)
    check_junit(
        {
            "test_ranks": ["failure", "rank 1", "store_id"],
            "test_bad_argument": ["failure", "by name profile, ranks"],
            "test_bad_profile": ["failure", "mi9000"],
            "test_plain": [],
        }
    )
    assert [Path(f"rank{rank}").read_text() for rank in (0, 1)] == ["AMD Instinct MI355X\n"] * 2


@pytest.mark.conformance
def test_the_failed_rank_is_named_before_the_others_have_begun():
    source = """
import signal
if os.environ.get("RANK") == "0": signal.pause()
@pytest.mark.morgana(ranks=2)
def test_rank(): assert False
"""
    run_pytest(source)
    check_junit({"test_rank": ["failure", "rank 1's failure"]})


@pytest.mark.conformance
@pytest.mark.parametrize("arguments", [[], ["-n", "2"]])
def test_the_outcomes_of_marked_tests(arguments):
    source = """
pytestmark = pytest.mark.morgana(check="race")
@pytest.mark.morgana(ranks=2)
@pytest.mark.parametrize("bad", ["none", "1"])
def test_rank(bad): assert os.environ["RANK"] != bad
def test_outer_profile(): assert "MI355X" in open("/sys/class/drm/card0/device/product_name").read()
@pytest.mark.morgana(gpus=2)
@pytest.mark.skipif(not os.path.exists("/dev/dri/card1"), reason="one GPU")
def test_skip_is_decided_inside(): pass
def test_skipped(): pytest.skip("no need")
@pytest.mark.xfail(strict=True, reason="known")
def test_expected(): gpu().race_for(word()); gpu().synchronize()
def test_fault(): gpu().race_for(c_void_p(0x1000)); gpu().synchronize()
@pytest.mark.morgana(options="--hang-timeout 1")
def test_hang(): gpu().wait_for(word()); gpu().synchronize()
"""
    run_pytest(source, *arguments, flags=["--profile", "mi355x"])
    check_junit(
        {
            "test_rank[none]": [],
            "test_rank[1]": ["failure", "rank 1's failure", "assert '1' != '1'"],
            "test_outer_profile": [],
            "test_skip_is_decided_inside": [],
            "test_skipped": ["skipped", "no need"],
            "test_expected": ["skipped", "known"],
            "test_fault": ["failure", "unmapped address 0x1000"],
            "test_hang": ["failure", "await_flag"],
        }
    )


@pytest.mark.conformance
def test_fixtures_children_and_kernels_that_wait():
    source = """
@pytest.fixture
def racing():
    yield
    gpu().race_for(word())
def test_teardown(racing): pass
def test_child_hangs(): mistake("flag_never_set")
def test_corrected_child(): mistake("--fixed", "missing_barrier")
@pytest.fixture
def polling():
    hip, flag = ctypes.CDLL("libamdhip64.so"), ctypes.POINTER(ctypes.c_int)()
    assert hip.hipHostMalloc(ctypes.byref(flag), c_size_t(4), 0) == 0
    flag[0] = 0
    gpu().wait_for(flag)
    yield
    flag[0] = 1
def test_beside_a_kernel_that_waits(polling): pass
"""
    run_pytest(source, flags=["--check", "race", "--hang-timeout", "3"])
    check_junit(
        {
            "test_teardown": ["error", "teardown", "store_id"],
            "test_child_hangs": ["failure", "the job hangs"],
            "test_corrected_child": [],
            "test_beside_a_kernel_that_waits": [],
        }
    )


@pytest.mark.conformance
def test_a_mismatch_of_collectives_fails_the_test_on_its_ranks():
    source = """
def test_first(): pass
def test_mismatch():
    library = gpu()
    ctypes.CDLL("libamdhip64.so").hipSetDevice(int(os.environ["RANK"]))
    values = c_void_p(library.allocate(c_size_t(4096)))
    library.all_reduce(c_void_p(library.join()), values, c_size_t(8 + int(os.environ["RANK"])))
    library.synchronize()
"""
    flags = ["--nproc-per-node", "2", "--check", "collectives", "--hang-timeout", "5", "--record", "records"]
    result = run_pytest(source, flags=flags)
    assert "FAILED test_it.py::test_mismatch" in result.stdout
    assert "1 failed, 1 passed" in result.stdout
    [record] = Path("records").glob("*/findings.json")
    assert json.loads(record.read_text())["findings"][0]["kind"] == "collective-mismatch"


@pytest.mark.conformance
def test_a_finding_that_no_test_has_had_still_fails_the_run():
    source = "import atexit\ndef test_it(): atexit.register(mistake, 'missing_barrier')\n"
    assert "1 passed" in run_pytest(source, flags=CHECKED, status=1).stdout


@pytest.mark.conformance
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_signal_to_the_rank_ends_the_session(number):
    source = f"import time\ndef test_it(): os.kill(os.getppid(), {number}); time.sleep(1000)\n"
    source += "def test_next(): open('went_on', 'w')\n"
    run_pytest(source, flags=[], status=128 + number)
    assert not Path("went_on").exists()
