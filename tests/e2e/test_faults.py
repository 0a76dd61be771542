"""Reports of faults, and where their source lines come from."""

import signal

import pytest
from findings import WITHOUT_CORE, line_of, make, recorded
from harness import BUILD, program

ABORTED = 128 + signal.SIGABRT


@pytest.mark.parametrize(
    ("name", "kind", "place", "position", "note"),
    [
        (
            "far_overrun",
            "memory-fault",
            ("common.h", "x] = value"),
            ([4096, 0, 0], 0, 0),
            "0 bytes past the end of a 4194304-byte buffer",
        ),
        (
            "stale_pointer",
            "memory-fault",
            ("common.h", "x] = value"),
            ([0, 0, 0], 0, 0),
            "16 bytes into a freed 536870912-byte buffer",
        ),
        ("failed_assert", "trap", None, ([0, 0, 0], 3, 63), ""),
        ("trap", "trap", ("faults.h", "__builtin_trap"), ([0, 0, 0], 1, 6), ""),
        ("illegal_instruction", "illegal-instruction", ("faults.h", ".long"), ([0, 0, 0], 0, 0), ""),
    ],
    ids=lambda value: value if isinstance(value, str) and "_" in value else "",
)
def test_a_fault_is_placed(name, kind, place, position, note, tmp_path):
    outcome = make(tmp_path, name, status=ABORTED)
    finding = outcome.only(kind)
    site = finding["sites"][0]
    assert (site["workgroup"], site["wave"], site["lane"]) == position
    assert (finding["note"] or "").startswith(note)
    assert f"morgana: {finding['text']}\n" in outcome.stderr
    if place:
        assert f" at {line_of(*place)}, workgroup" in finding["text"]
    else:  # The trap is inside HIP, which prints the line itself.
        assert line_of("faults.h", "assert(threadIdx") in outcome.stderr


def test_a_misaligned_atomic_is_not_blamed_on_the_page(tmp_path):
    outcome = make(tmp_path, "misaligned_atomic", status=ABORTED)
    assert outcome.only("memory-fault")["message"].endswith("4, which is not a multiple of its 8 bytes")
    assert "read-only" not in outcome.stderr


def test_the_twins_do_not_fault(tmp_path):
    names = (
        "far_overrun",
        "stale_pointer",
        "misaligned_atomic",
        "failed_assert",
        "trap",
        "illegal_instruction",
    )
    assert make(tmp_path, *names, fixed=True).findings == []


def test_with_the_memory_check_a_fault_names_the_allocation(tmp_path):
    flags = ("--check", "memory", "--error-exitcode", 9)
    finding = make(tmp_path, "stale_pointer", flags=flags, status=9).only("memory-fault")
    assert f"freed at {line_of('faults.h', 'hipFree(values)')}" in finding["text"]


def test_binutils_serve_for_lines(tmp_path):
    outcome = make(tmp_path, "trap", env={"MORGANA_SYMBOLIZER": "addr2line"}, status=ABORTED)
    assert outcome.only("trap")["sites"][0]["source"] == line_of("faults.h", "__builtin_trap")


def test_without_a_symbolizer_the_instruction_is_still_named(tmp_path):
    outcome = make(tmp_path, "trap", env={"MORGANA_SYMBOLIZER": "no-such-tool"}, status=ABORTED)
    assert "in trap_at(unsigned int), workgroup (0,0,0), wave 1, lane 6\n" in outcome.stderr
    assert ": s_trap 2\n  (for source lines, install llvm-symbolizer or addr2line)\n" in outcome.stderr


def test_without_debug_information_the_report_says_how_to_get_lines(tmp_path):
    outcome = recorded(tmp_path, program("device"), "trap", status=ABORTED)
    assert "(code that is built with -g gets source lines)" in outcome.stderr


def test_without_a_monitor_the_process_reports_by_itself(tmp_path):
    command = ("env", "-u", "MORGANA_MONITOR", *WITHOUT_CORE, BUILD / "examples" / "mistakes", "trap")
    outcome = recorded(tmp_path, *command, status=ABORTED)
    assert outcome.findings == []
    assert "morgana: rank 0, GPU 0: the kernel aborted" in outcome.stderr
