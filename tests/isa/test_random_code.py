"""Random machine code may fault or be illegal, but stays within the memory that it was given.

LDS and every mapping lie between inaccessible pages, so a stray access by the host ends the process.
"""

import accesses
import machine
import numpy as np
import pytest
from accesses import DATA, SCRATCH, SPAN
from assembler import ARCHITECTURES, Program
from machine import FLAT_SCRATCH, LANE, M0, PAGE, READ, Mapping, Stop, Waves
from values import exec_masks, generator
from vector import MODES

# The leading bits of each encoding's first word.
ENCODINGS = {
    "SOP2": "10",
    "SOPK": "1011",
    "SOP1": "101111101",
    "SOPC": "101111110",
    "SOPP": "10111111100",
    "SMEM": "110000",
    "VOP2": "0",
    "VOP1": "0111111",
    "VOPC": "0111110",
    "VOP3": "110100",
    "VOP3P": "110100111",
    "DS": "110110",
    "FLAT": "110111",
    "MUBUF": "111000",
    "MTBUF": "111010",
}
RDNA_ENCODINGS = ENCODINGS | {"SMEM": "111101", "VOP3": "110101", "VOP3P": "11001100", "SOPP": "1011111110"}
RDNA_ENCODINGS["VOPD"] = "110010"
GFX12_ENCODINGS = RDNA_ENCODINGS | {"FLAT": "111011", "MUBUF": "110001", "MTBUF": "1100010000"}
READ_ONLY = Mapping(DATA - PAGE, PAGE, READ)


def encodings_of(target):
    return {"CDNA": ENCODINGS, "RDNA": RDNA_ENCODINGS}.get(ARCHITECTURES[target].generation, GFX12_ENCODINGS)


def random_instruction(encoding, target, rng):
    """Bytes that the decoder accepts. Sparse bits find the encodings whose unused fields must be clear."""
    prefix = encodings_of(target)[encoding]
    while True:
        words = rng.integers(0, 2**32, (3, 4), np.uint32)
        words = np.bitwise_and.reduce(words[: rng.integers(1, 4)]) if rng.integers(2) else words[0] | words[1]
        words[0] = words[0] >> len(prefix) | int(prefix, 2) << 32 - len(prefix)
        if encoding.startswith("VOP") and len(prefix) in (1, 7) and rng.integers(3) == 0:
            words[0] = words[0] >> 9 << 9 | int(rng.choice([0xE9, 0xF9, 0xFA]))
        if size := machine.instruction_size(words.tobytes(), target):
            return words.tobytes()[:size]


def plausible_waves(rng):
    """In most waves the registers hold addresses at the ends of memory, so that accesses get far."""
    waves = Waves(6, 256, 256, lds_size=1024, mappings=[READ_ONLY, *accesses.MAPPINGS], seed=rng)
    waves.mode, waves.exec = rng.choice(MODES, len(waves)), exec_masks(len(waves), rng)
    shared, private = machine.SHARED_APERTURE << 32, machine.PRIVATE_APERTURE << 32
    for wave, base in enumerate((DATA + SPAN - 1024, DATA - 512, 512, shared + 512, private + 96)):
        addresses = (
            base + LANE * rng.choice([0, 1, 4, 8, 16], (128, 1)) + rng.choice([0, 0, 1, 4, 256], (128, 1))
        )
        waves.vgpr[wave, 0::2], waves.vgpr[wave, 1::2] = addresses % 2**32, addresses >> 32
        for index in range(0, 100, 4):
            waves.sgpr[wave, index : index + 4] = (
                DATA % 2**32,
                DATA >> 32,
                rng.choice([0, 64, 2**32 - 1]),
                rng.integers(2**24),
            )
        waves.sgpr[wave, M0] = rng.choice([0, 90, 1000, 0xF0FF])
    waves.set_pair(FLAT_SCRATCH, SCRATCH)
    return waves


def run_random_programs(encodings, target, count, length):
    rng = generator(encodings, target, count)
    before, stops = plausible_waves(rng), set()
    before.architecture, end = ARCHITECTURES[target], Program("", [target]).code(target)
    for _ in range(count):
        code = b"".join(random_instruction(rng.choice(encodings), target, rng) for _ in range(length))
        code += end
        for backend in machine.host_backends():
            after = machine.run_code(code, target, before, backend, budget=1000)
            assert np.array_equal(after.memory[:, :PAGE], before.memory[:, :PAGE]), code.hex()
            stops.update(after.outcome["stop"].tolist())
    assert Stop.END in stops
    assert stops <= set(Stop) - {Stop.NONE}


def every_encoding(targets):
    pairs = [(encoding, target) for target in targets for encoding in encodings_of(target)]
    return pytest.mark.parametrize(("encoding", "target"), pairs)


@every_encoding(["gfx950", "gfx1151", "gfx1201"])
def test_single_instructions(encoding, target):
    run_random_programs([encoding], target, count=25, length=1)


@pytest.mark.parametrize("target", ARCHITECTURES)
def test_sequences(target):
    run_random_programs(list(encodings_of(target)), target, count=40, length=6)


@pytest.mark.conformance
@every_encoding(ARCHITECTURES)
def test_many_pairs(encoding, target):
    run_random_programs([encoding, encoding, "SOPC", "SOPK"], target, count=1000, length=2)
