"""The JIT rewrites array indexing and shares what it learns of addresses. The interpreter does neither."""

import machine
import numpy as np
import pytest
from assembler import ARCHITECTURES, Program
from machine import LANE, Mapping, Stop, Waves
from values import generator

SIZE = 1 << 14
MIDDLE = 0x7F00_0000_0000  # The high half of an address changes here.
FAR_BASE = MIDDLE - (1 << 33)  # Only an unsigned index of about 2^31, times 4, leads back from it.
INDICES, BASES = ("v0", "v1", "v2", "v3"), (4, 6)


def index_rows(rng):
    """Patterns that each have a path of their own, on both sides of zero."""
    start = int(rng.integers(-300, 200))
    tile = LANE % 16 + LANE // 16 * 40
    rows = [LANE, LANE, LANE, 0 * LANE, tile, LANE // 16, 3 * LANE, -LANE, rng.integers(0, 100, 64)]
    return [start + rows[choice] for choice in rng.integers(len(rows), size=len(INDICES))]


def add_base(target, base, rng):
    """Adds a scalar base to v[8:9], as compilers spell it for the target."""
    if target == "gfx950":
        return [f"v_lshl_add_u64 v[10:11], s[{base}:{base + 1}], 0, v[8:9]"]
    carry = "vcc_lo" if ARCHITECTURES[target].lanes == 32 else "vcc"
    # Between the halves, the carry may be replaced by one that is always 0, as the true one may be.
    between = [f"v_add_co_u32 v13, {carry}, 0, v0"] * int(rng.random() < 0.15)
    return [
        f"v_mov_b32 v12, s{base + 1}",
        f"v_add_co_u32 v10, {carry}, s{base}, v8",
        *between,
        f"v_addc_co_u32 v11, {carry}, v12, v9, {carry}",
    ]


def disturbance(rng):
    """Something that outdates a part of what is known."""
    index = rng.choice(INDICES)
    return rng.choice(
        [
            f"v_add_u32 {index}, 1, {index}",
            f"v_xor_b32 {index}, 3, {index}",
            "s_xor_b32 s4, s4, 64",
            "s_xor_b32 s6, s6, 128",
            "v_xor_b32 v10, 16, v10",
            "v_xor_b32 v14, 4, v14",
            f"v_swap_b32 v0, {index}",
        ]
    )


def statement(target, rng):
    index, base, result = rng.choice(INDICES), rng.choice(BASES), int(rng.integers(8, 12)) * 2
    shift, offset = int(rng.choice([2, 2, 2, 1, 3])), int(rng.integers(-8, 8)) * 4
    lines = [f"v_mov_b32 v8, {index}", "v_ashrrev_i32 v9, 31, v8"]
    if rng.random() < 0.25:
        lines, base, shift = [f"v_add_u32 v8, 0x80000000, {index}", "v_mov_b32 v9, 0"], 8, 2
    lines += [f"v_lshlrev_b64 v[8:9], {shift}, v[8:9]", *add_base(target, base, rng)]
    lines += [f"v_lshl_add_u32 v14, {index}, 2, s10"]
    for _ in range(3):
        lines += [disturbance(rng)] * int(rng.random() < 0.4)
        accesses = [
            f"global_load_dword v{result}, v[10:11], off offset:{offset}",
            f"global_load_dwordx2 v[{result}:{result + 1}], v[10:11], off",
            f"global_store_dword v[10:11], v{result}, off offset:{offset}",
            f"ds_read_b32 v{result + 1}, v14 offset:{offset + 32}",
            f"ds_write_b32 v14, v{result} offset:{offset + 32}",
        ]
        lines += [rng.choice(accesses), f"v_add3_u32 v24, v24, v{result}, v{result + 1}"]
    return lines


def attempt(target, rng):
    """A program, the waves that it starts from, and what the interpreter makes of them."""
    text = "\n".join(line for _ in range(6) for line in statement(target, rng))
    text = text.replace("v_add_u32", "v_add_nc_u32") if ARCHITECTURES[target].rdna else text
    mappings = [Mapping(MIDDLE - SIZE, 2 * SIZE)]
    before = Waves(40, vgprs=26, lds_size=4096, mappings=mappings, architecture=ARCHITECTURES[target])
    for wave in range(len(before)):
        before.vgpr[wave, : len(INDICES)] = np.array(index_rows(rng)).astype(np.uint32)
    before.exec = [machine.ALL_LANES] * 30 + rng.integers(1, 2**63, 10).tolist()
    for sgpr, base in ((4, MIDDLE + 4096), (6, MIDDLE - 4096), (8, FAR_BASE)):
        before.set_pair(sgpr, [base] * len(before))
    before.set_pair(4, [MIDDLE + 4096, MIDDLE] * (len(before) // 2))
    before.sgpr[:, 10] = 1400
    program = Program(text, [target])
    assert program.targets, program.errors
    return program, before, machine.run_code(program.code(target), target, before, "portable", 1 << 20)


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.conformance) for seed in range(1, 12))]
)
@pytest.mark.parametrize("target", ["gfx950", "gfx90a", "gfx1151"])
def test_indexing(target, seed):
    rng = generator(target, seed)
    for _ in range(20):
        program, before, expected = attempt(target, rng)
        if (expected.outcome["stop"] == Stop.END).sum() >= len(before) // 4:
            break
    else:
        pytest.fail("every program faults")
    backends = machine.host_backends()
    machine.assert_same_when_compiled(
        program.code(target), target, before, backends[seed % len(backends)], program
    )
