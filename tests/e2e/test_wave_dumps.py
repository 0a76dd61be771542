"""The registers and LDS that --record keeps of a wave. The expected values are those of debugged.hip."""

import json
import re
from pathlib import Path

import pytest
from harness import morgana, on_gpu, program

pytestmark = pytest.mark.usefixtures("runs")

ABORTED = 134


def dumps_of(case, *flags, status):
    flags = ("--record", ".", "--run-id", "x", *flags)
    on_gpu(program("debugged"), case, flags=flags, env={"MORGANA_SYMBOLIZER": ""}, status=status)
    return {path.name.split("-")[0]: path.read_text() for path in Path("x/waves").iterdir()}


def values(dump, label):
    rows = re.findall(rf"^{label}\S* +([0-9a-f ]+)$", dump, re.MULTILINE)
    return [int(word, 16) for row in rows for word in row.split()]


@pytest.mark.parametrize("engine", ["interp", "jit"])
def test_a_fault_keeps_its_wave(engine):
    dump = dumps_of("gather", "--engine", engine, status=ABORTED)["fault"]
    assert dump.startswith("rank 0, GPU 0: a wave at its fault\nin gather, workgroup (5,0,0), wave 1\n")
    assert re.search(r"^=> entry .*: global_load_dword", dump, re.MULTILINE)
    assert values(dump, r"v20\[") == [1000 + 5 * 128 + 64 + lane for lane in range(64)]
    assert values(dump, "lds ") == [0xABC000 + item for item in range(128)]


def test_registers_that_cannot_be_recovered_say_so():
    dump = dumps_of("gather_in_place", "--engine", "jit", status=ABORTED)["fault"]
    assert "not exact: run with --engine interp" in dump.splitlines()[0]


def test_a_debug_trap_keeps_its_wave_and_the_report_shows_it():
    dump = dumps_of("trap", status=0)["trap"]
    assert re.search(r"^=> entry .*: s_trap 3$", dump, re.MULTILINE)
    assert values(dump, r"v20\[")[:32] == list(range(1000, 1032))
    morgana("report", "x")
    data = re.search(r'id="run"[^>]*>(.*?)</script>', Path("x/report.html").read_text(), re.DOTALL)
    assert json.loads(data[1])["waves"] == [dump]


def test_a_hang_keeps_its_wave():
    dump = dumps_of("spin", "--hang-timeout", 1, status=124)["hang"]
    assert values(dump, r"s\[")[20] == 0x5EED
