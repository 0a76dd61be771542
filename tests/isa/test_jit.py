"""Compiled code must leave the same bits as the interpreter, which the other files hold against the model."""

import json
import shlex

import machine
import numpy as np
import pytest
from assembler import ARCHITECTURES, Program
from harness import MORGANA, morgana
from machine import Stop
from test_random_code import encodings_of, plausible_waves, random_instruction
from values import generator
from vector import MODES

BUDGET = 1 << 20
MASKS = slice(machine.TTMP, machine.TTMP + 4)  # With these, `divergence` narrows and restores EXEC
SKIP = {"CDNA": 0xBF880000, "RDNA": 0xBFA50000}  # s_cbranch_execz
MOSTLY_IN_LINE = ["VOP1", "VOP2", "VOP2", "VOPC", "VOP3", "VOP3", "VOP3P", "DS", "FLAT", "FLAT", "SOP2"]


def divergence(target):
    """Code that narrows EXEC, and code that restores it."""
    wide, short = ("b64", "exec", "ttmp[0:1]", "ttmp[2:3]"), ("b32", "exec_lo", "ttmp0", "ttmp2")
    bits, exec_, saved, chosen = wide if ARCHITECTURES[target].lanes == 64 else short
    texts = [f"s_and_saveexec_{bits} {saved}, {chosen}", f"s_or_{bits} {exec_}, {exec_}, {saved}", ""]
    narrow, widen, end = (Program(text, [target]).code(target) for text in texts)
    return narrow.removesuffix(end), widen.removesuffix(end), end


def goes_through(code, target, before):
    """The state after some code, if all waves run straight through it, repeatably, and keep their masks."""
    runs = [machine.run_code(code, target, before, machine.host_backends()[0], BUDGET) for _ in range(2)]
    after = runs[0]
    ended = (after.outcome["stop"] == Stop.END) & (after.outcome["pc"] == machine.CODE + len(code))
    kept = np.array_equal(after.exec, before.exec) and np.array_equal(after.mode, before.mode)
    kept &= np.array_equal(after.sgpr[:, MASKS], before.sgpr[:, MASKS])
    return after if ended.all() and kept and np.array_equal(after.words, runs[1].words) else None


def random_program(target, before, length, rng):
    """Stretches of random instructions that fault nowhere, every other one under a narrower EXEC."""
    narrow, widen, end = divergence(target)
    encodings = [name for name in encodings_of(target) if name != "SOPP"] + MOSTLY_IN_LINE
    skip = SKIP["RDNA" if ARCHITECTURES[target].rdna else "CDNA"]
    code, state = b"", before
    for stretch in range(length // 10):
        diverges, body = stretch % 2, b""
        inside = machine.run_code(narrow * diverges + end, target, state, "portable", BUDGET)
        for encoding in rng.choice(encodings, 10):
            for _ in range(30):
                instruction = random_instruction(encoding, target, rng)
                if after := goes_through(instruction + end, target, inside):
                    body, inside = body + instruction, after
                    break
        if diverges:
            body = narrow + (skip | len(body) // 4).to_bytes(4, "little") + body + widen
        code, state = code + body, machine.run_code(body + end, target, state, "portable", BUDGET)
    return code + end


def compare_engines(target, backend, seed, length):
    if reason := machine.refusal(backend):
        pytest.skip(reason)
    rng = generator(target, backend, seed)
    before = plausible_waves(rng)
    before.architecture = ARCHITECTURES[target]
    before.mode = machine.mode() if seed % 2 == 0 else rng.choice(MODES)
    before.vgpr[5, :, ::3] = rng.choice(
        [0, 1, 0x7F800000, 0x7FA00001, 0xFFC00002, 0x80000000, 0x7C01FE02], 22
    )
    code = random_program(target, before, length, rng)

    assert machine.run_code(code, target, before, backend, BUDGET).outcome["executed"].max() > length * 3 // 4
    machine.assert_same_when_compiled(code, target, before, backend, code.hex())


@pytest.mark.parametrize(
    ("target", "backend"),
    [("gfx950", "avx512"), ("gfx942", "avx2"), ("gfx1151", "avx2"), ("gfx90a", "portable")],
)
def test_a_random_program(target, backend):
    compare_engines(target, backend, seed=0, length=150)


@pytest.fixture
def rocm_compiler(tmp_path, monkeypatch):
    """The compiler that the JIT finds beside ROCm, in place of the host's."""
    sdk = json.loads(morgana("sdk", "status", "--json").stdout)["directory"]
    command = shlex.join(["env", f"MORGANA_SDK={sdk}", str(MORGANA), "sdk", "exec", "--", "clang-22"])
    compiler = tmp_path / "clang"
    compiler.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    compiler.chmod(0o700)
    for name, value in {"MORGANA_JIT_CC": compiler, "XDG_CACHE_HOME": tmp_path, "MORGANA_SDK": sdk}.items():
        monkeypatch.setenv(name, str(value))


@pytest.mark.parametrize("backend", machine.BACKENDS)
def test_the_first_nan_wins_in_any_host_register(backend, rocm_compiler):
    """So many values are live that they fill the host's registers, whose upper half is encoded apart."""
    if reason := machine.refusal(backend):
        pytest.skip(reason)
    count = 14
    before = machine.Waves(vgprs=3 * count)
    before.vgpr[:, :count] = 0x7FC00001 + np.arange(count)[:, None]
    expected = before.copy()
    expected.vgpr[:, count : 2 * count] = expected.vgpr[:, 2 * count :] = before.vgpr[:, :count]
    text = "\n".join(
        f"{operation} v{turn * count + n}, v{n}, v{(n + 2 * turn + 1) % count}"
        for turn, operation in enumerate(["v_add_f32", "v_mul_f32"], 1)
        for n in range(count)
    )
    with machine.compiling():
        after = machine.run_code(Program(text).code("gfx950"), "gfx950", before, backend, BUDGET)
    assert not after.outcome["interpreted"].any()
    machine.assert_same(after, expected, before, backend)


@pytest.mark.conformance
@pytest.mark.parametrize("seed", range(1, 5))
@pytest.mark.parametrize("backend", machine.BACKENDS)
@pytest.mark.parametrize("target", ARCHITECTURES)
def test_many_random_programs(target, backend, seed):
    compare_engines(target, backend, seed, length=250)


@pytest.mark.parametrize("backend", machine.BACKENDS)
def test_matrix_products_that_add_to_the_same_sums(backend):
    """They are joined, but not past a change of a factor or a use of the sums."""
    if reason := machine.refusal(backend):
        pytest.skip(reason)
    before = machine.Waves(count=2, vgprs=64)
    halves = generator(backend).normal(size=(2, 64, 128)).astype(np.float16)
    before.vgpr[:, :64] = halves.view(np.uint32)
    before.vgpr[1, 1:12:3, ::7] = [[0x7FC00001], [0x7F800000], [0x7E017C00], [0xFFA00002]]
    lines = []
    for name, first, sums, dwords in [
        ("f32_16x16x4_f32", 16, 4, 1),
        ("f32_32x32x2_f32", 32, 16, 1),
        ("f32_16x16x16_f16", 20, 4, 2),
        ("f32_16x16x32_bf16", 24, 4, 4),
    ]:
        d = f"v[{first}:{first + sums - 1}]"
        for turn, between in enumerate(
            ["", "", "v_mov_b32 v0, v9", "", f"v_mov_b32 v{first + 31}, v{first}", ""]
        ):
            a, b = (f"v[{n}:{n + dwords - 1}]" for n in (turn % 2 * 4, 8 + turn % 2 * 4))
            lines += [between, f"v_mfma_{name} {d}, {a}, {b}, {d}"]
    code = Program("\n".join(lines), ["gfx950"]).code("gfx950")
    machine.assert_same_when_compiled(code, "gfx950", before, backend, "a series of products")
