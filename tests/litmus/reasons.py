"""Why a faulty litmus test can go unnoticed in machine code."""

from litmus.generator import ORDERS, PLACEMENTS, SCOPES

UNEXPLAINED = "UNEXPLAINED"
RADEONS = ("w7900", "r9700")  # A workgroup spans two CUs there, each with its own first cache.


def is_uncached(trial, gpu):
    """As in the table of docs/memory-model.md."""
    caches_fine_grained = trial.profile in ("mi350x", "r9700")
    if trial.memory.endswith("coarse") or (caches_fine_grained and trial.memory != "uncached"):
        return False
    is_own = trial.memory != "host" and gpu == trial.memory.startswith("peer")
    return trial.profile in RADEONS or not is_own


def reads_past_l1(trial):
    """Whether the last thread's loads of the data and the flag cannot find an old line."""
    program, last_gpu = trial.program, int(PLACEMENTS[trial.placement] == "system")
    # RDNA's atomic loads of workgroup scope miss its first cache, because a workgroup has two.
    least_scope = "workgroup" if trial.profile in RADEONS else "agent"
    has_bits = SCOPES.index(program.scope) >= SCOPES.index(least_scope)
    return is_uncached(trial, last_gpu) or (has_bits and (program.data == "atomic" or program.shape == "sb"))


def acts_as_a_wider_scope(trial):
    """The reason, if the test's fences and scope bits do all that those of the right scope would."""
    program, needed = trial.program, PLACEMENTS[trial.placement]
    if program.scope == "agent" and trial.profile == "mi350x":
        return "XCDs meet only in memory, so agent scope already reaches other GPUs"
    stays_in_l2 = needed == "system" and (
        trial.memory != "uncached" if trial.profile == "r9700" else trial.memory.endswith("coarse")
    )
    if program.scope == "agent" and not stays_in_l2:
        return "no L2 keeps this memory, so agent scope already reaches other GPUs"
    if trial.profile in RADEONS and not stays_in_l2 and reads_past_l1(trial):
        return "RDNA's workgroup scope already waits for stores, and the loads miss the caches"
    if trial.profile == "r9700" and not stays_in_l2:
        return "RDNA 4 has no cache between L0 and L2, so an acquire of workgroup scope serves the whole GPU"
    return None


def hidden_by_hardware(trial):
    """The reason, if the instructions order the accesses although the language does not."""
    program, order = trial.program, ORDERS[trial.program.order]
    if PLACEMENTS[trial.placement] == "workgroup" and trial.profile not in RADEONS:
        return "the waves share one L1, which keeps their accesses in order"
    if program.shape == "wrc" and program.data == "atomic" and reads_past_l1(trial):
        return "the first thread's only store reaches all readers at once"

    waits_for_stores = order.fence_before or order.is_sequential if program.shape == "sb" else order.releases
    if not waits_for_stores:
        return None
    if SCOPES.index(program.scope) < SCOPES.index(PLACEMENTS[trial.placement]):
        if order.acquires or reads_past_l1(trial):
            return acts_as_a_wider_scope(trial)
    elif not order.acquires and reads_past_l1(trial):
        return "it lacks only the acquire, and its load of the data misses the caches"
    elif order.acquires and trial.memory.endswith("coarse") and trial.verdict.fault:
        return "its fences keep coarse-grained memory coherent, though HIP does not promise it"
    return None


def beyond_the_race_checker(trial):
    if not trial.verdict.races:
        return "it has no data race, since all its accesses are atomic"
    if any(not twin.verdict(trial.placement, trial.memory).races for twin in trial.twins):
        return "the machine code equals that of a program with no data race"
    program = trial.program
    if program.shape == "sb" and trial.verdict.fault == "order":
        return "it races only after the forbidden outcome, which did not occur"
    if reason := hidden_by_hardware(trial):
        return reason
    if not reads_past_l1(trial) or (program.data == "plain" and program.shape != "sb"):
        return None
    if program.shape == "sb" and program.scope == "workgroup" and trial.profile == "mi350x":
        return "a gap: the owner of uncached memory loads a flag once, through its L1"
    return "its atomics reach their readers although their scope or memory does not promise it"


def left_to_chance(trial):
    """These fail only in some rounds."""
    if trial.placement == "ranks":
        return "chance: the other process did not run while the store was in flight"
    if trial.placement == "waves":
        return "chance: the waves were on the same one of their two CUs"
    if trial.program.shape == "wrc" and trial.program.data == "plain":
        return "chance: the store arrived before the flag had been passed on"
    return None


def reason_for_miss(trial):
    if any(not twin.verdict(trial.placement, trial.memory).fault for twin in trial.twins):
        return "the machine code equals that of a correct program"
    if trial.tool == "race":
        return beyond_the_race_checker(trial) or UNEXPLAINED
    return hidden_by_hardware(trial) or left_to_chance(trial) or UNEXPLAINED
