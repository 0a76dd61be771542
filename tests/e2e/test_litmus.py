"""Generated litmus tests: no false alarm, and each miss has a known reason."""

import pytest
from litmus.generator import PROGRAMS
from litmus.reasons import UNEXPLAINED
from litmus.trials import FALSE_ALARM, PROFILES, TOOLS, run, settings

SAMPLE = (
    "mp_relaxed_system_plain",
    "mp_release_only_system_plain",
    "mp_release_acquire_workgroup_plain",
    "mp_release_acquire_system_plain",
    "rmw_fences_system_plain",
    "sb_seq_cst_system_atomic",
    "wrc_release_acquire_system_plain",
)


@pytest.mark.parametrize("tool", TOOLS)
def test_a_sample_is_judged_as_the_language_does(tool):
    programs = tuple(program for program in PROGRAMS if program.name in SAMPLE)
    for placement, memory in [("xcds", "coarse"), ("ranks", "fine")]:
        trials = run(tool, "mi350x", placement, memory, programs)
        assert [trial.result for trial in trials] == ["faulty, and caught"] * 3 + ["correct, and passed"] * 4


@pytest.mark.conformance
@pytest.mark.parametrize("tool", TOOLS)
@pytest.mark.parametrize(
    ("profile", "placement", "memory"), [(name, *setting) for name in PROFILES for setting in settings(name)]
)
def test_all(profile, placement, memory, tool):
    trials = run(tool, profile, placement, memory)
    assert [f"{t}: {t.result}" for t in trials if t.result == FALSE_ALARM or UNEXPLAINED in t.result] == []
