"""Why a faulty litmus test can go unnoticed in machine code."""

from litmus.generator import PLACEMENTS

UNEXPLAINED = "UNEXPLAINED"


def reason_for_miss(trial):
    program, placement, memory = trial.program, trial.placement, trial.memory
    if any(not twin.verdict(placement, memory).fault for twin in trial.twins):
        return "the machine code equals that of a correct program"
    if trial.tool == "race" and not trial.verdict.races:
        return "it has no data race, since all its accesses are atomic"
    if trial.tool == "race" and any(not twin.verdict(placement, memory).races for twin in trial.twins):
        return "the machine code equals that of a program with no data race"
    if trial.tool == "race" and program.shape == "sb" and trial.verdict.fault == "order":
        return "it races only after the forbidden outcome, which did not occur"
    if trial.verdict.fault == "memory":
        return "its fences keep coarse-grained memory coherent, though HIP does not promise it"
    if PLACEMENTS[placement] == "workgroup" and trial.profile != "w7900":
        return "the waves share one L1, which keeps their accesses in order"
    return UNEXPLAINED
