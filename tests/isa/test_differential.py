"""Seeded random programs give the same bits on the emulated GPU as on the host."""

import both_sides
import numpy as np
import pytest
import random_programs
from assembler import ARCHITECTURES, TARGETS
from values import TYPES, generator, sample

WORKGROUPS, THREADS = GRID = (2, 128)

# The machine code itself is wrong for these: see docs/conformance.md.
MISCOMPILED = {("program_177", "-O3"), ("program_179", "-O3")}

# The layout of Memory in compiled/random_program.h.
STATE = [(name, f"u{TYPES[name].width // 8}", (4,)) for name in ("u64", "f64", "u32", "f32", "u16", "f16")]
TABLES = [(name, f"u{TYPES[name].width // 8}", (16,)) for name in ("u64", "u32", "u16", "u8")]
COUNTERS = [("wide", "u8", (16,)), ("narrow", "u4", (24,)), ("sums", "f4", (8,))]
MEMORY = np.dtype(
    [("states", STATE, GRID), ("tables", TABLES, GRID), ("counters", COUNTERS, (WORKGROUPS + 1,))]
)


def initial_memory(rng):
    memory = np.frombuffer(bytearray(rng.bytes(MEMORY.itemsize)), MEMORY)
    for name, *_ in STATE:
        memory["states"][name] = sample(TYPES[name], memory["states"][name].shape, rng)
    memory["counters"]["sums"] = 0
    return memory


def differences(got, wanted):
    for part in MEMORY.names:
        for name in MEMORY[part].base.names:
            a, b = got[part][name][0], wanted[part][name][0]
            for place in np.argwhere(a != b)[:1].tolist():
                yield f"{part}.{name}{place} is {a[tuple(place)]}, not {b[tuple(place)]}"


def compare(directory, seeds, builds):
    source = directory / "programs.cpp"
    source.write_text(random_programs.source(seeds))
    names, memory = [f"program_{seed}" for seed in seeds], initial_memory(generator(seeds))
    wanted = both_sides.on_host(directory, source, memory, names)
    assert all(list(differences(wanted[name], memory)) for name in names)
    wrong = {}
    for target, level in builds:
        flags = (level, "-nogpuinc", "-nogpulib")
        got = both_sides.on_device(directory, source, memory, names, target, flags, GRID)
        wrong |= {
            (name, target, level): found
            for name in names
            if (name, level) not in MISCOMPILED and (found := list(differences(got[name], wanted[name])))
        }
    assert not wrong, f"in {source}: {wrong}"


@pytest.mark.parametrize(("seed", "target"), list(enumerate([*TARGETS, "gfx1151", "gfx1201"])))
def test_a_few_programs(tmp_path, seed, target):
    compare(tmp_path, range(2 * seed, 2 * seed + 2), [(target, "-O0"), (target, "-O3")])


@pytest.mark.conformance
@pytest.mark.parametrize(
    "targets", [[each for each in ARCHITECTURES if each != "gfx1250"], ["gfx1250"]], ids=["sdk", "gfx1250"]
)
@pytest.mark.parametrize("first", range(100, 200, 10))
def test_many_programs(tmp_path, first, targets):
    compare(
        tmp_path,
        range(first, first + 10),
        [(target, level) for target in targets for level in ("-O0", "-O3")],
    )
