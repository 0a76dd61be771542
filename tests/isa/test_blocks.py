"""What the interpreter remembers from one instruction of a block to the next."""

import pytest
from assembler import Program
from machine import Waves, run

WRITERS = [
    "s_mov_b32 s3, s7",
    "s_mov_b64 s[2:3], s[6:7]",
    "v_mov_b32 v3, s7\n v_readfirstlane_b32 s3, v3",
    "s_mov_b32 m0, 3\n s_movreld_b32 s0, s7",
]


@pytest.mark.parametrize("writer", WRITERS)
def test_a_scalar_source_is_read_anew_after_a_write(writer):
    before = Waves(2, vgprs=4)
    after = run(Program(f"v_mov_b32 v0, s3\n {writer}\n v_mov_b32 v1, s3"), before)
    assert (after.vgpr[:, 0] == before.sgpr[:, 3:4]).all()
    assert (after.vgpr[:, 1] == before.sgpr[:, 7:8]).all()


def test_a_scalar_source_is_read_anew_after_a_carry():
    before = Waves(2, vgprs=4)
    text = "v_mov_b32 v0, s3\n v_add_co_u32 v2, s[2:3], -1, 1\n v_mov_b32 v1, s3"
    assert (run(Program(text), before).vgpr[:, 1] == 0xFFFFFFFF).all()


def test_more_constants_than_a_block_keeps():
    before = Waves(1, vgprs=20)
    after = run(Program("\n".join(f"v_mov_b32 v{n}, {1000 + n % 15}" for n in range(20))), before)
    assert after.vgpr[0, :, 63].tolist() == [1000 + n % 15 for n in range(20)]
