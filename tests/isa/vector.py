"""The reference model of the vector ALU: how operands reach an operation, and how its result is stored.

A family's test file states only the arithmetic, as `function(env, *sources)` on arrays [wave, lane].
Integers arrive with their sign, and return unbounded. Floats arrive as exact values, and return exact or
rounded to odd; a function that returns integers for a float result gives the bits itself.
"""

import functools
import itertools
import re

import forms
import numpy as np
from assembler import ARCHITECTURES, GFX1250, Program, in_turn
from floats import BF16, F16, F32, ROUNDINGS, quietly
from machine import (
    DX10_CLAMP,
    EXEC,
    FP16_OVERFLOW,
    IEEE,
    KEEP_DENORMALS,
    LANE,
    LANES,
    NEAREST,
    Waves,
    assert_same,
    in_need_of_tests,
    mode,
    run,
)
from values import EDGE_COUNT, TYPES, edge_pairs, exec_masks, generator, sample, signed

MASK = TYPES["mask"]
VGPRS = 8
EDGE_WAVES = EDGE_COUNT**2 // LANES
FULL_BATCH, SMALL_BATCH = EDGE_WAVES + 36, 9


class Op:
    """An instruction. `types` names the result's type and then the sources'."""

    accumulates = False  # The destination is also the last source.
    carries = False  # The function returns a result and a lane mask.
    saturates = False  # Clamp holds an integer result within its type.
    packed = False  # The function serves each half of a register, or each register of a pair.
    mixed = False  # op_sel_hi says whether a source is F32 or F16.
    half = "f16"  # Or BF16.
    selects_halves = False  # op_sel applies, and the other half of a 16-bit result's register stays.
    high_half = False  # The result goes there, whatever op_sel says.
    moves_floats = False  # abs and neg apply to integer sources, as to F32.
    integer_constants = False  # Float constants are not tried, since what they mean here is not known.
    repeats_constants = False  # On RDNA, an inline constant fills both halves of the first two sources.
    literal_source = None  # The source that is always a literal.
    denormals = None  # A setting that holds whatever MODE says.
    always_omod = False  # omod applies even where denormals are kept.
    ignores_omod = False
    writes_exec = False
    differs_on = ()  # Targets that need a test of their own.

    def __init__(self, name, types, function, **traits):
        assert all(hasattr(Op, trait) for trait in traits)
        self.name, self.function = name, function
        self.result, *self.sources = (TYPES[name] for name in types.split())
        vars(self).update(traits)

    @property
    def in_vop3p(self):
        return self.packed or self.mixed

    def dwords(self, kind):
        return 2 if self.packed and kind.width == 32 else kind.dwords


class Env:
    """What an operation can know beside the values of its sources."""

    def __init__(self, op, form, before, shape):
        self.op, self.form, self.before = op, form, before
        self.mode = before.mode[:, None].astype(np.int64)
        self.ignores_omod = (self.mode & IEEE != 0) & (not form.architecture.gfx12) | op.ignores_omod
        self.mode |= (IEEE | DX10_CLAMP) * form.architecture.gfx12  # GFX12 has lost these bits.
        self.ieee = self.mode & IEEE != 0
        self.format = op.result.format
        self.bits, self.unflushed, self.formats = [], [], []
        self.open = np.zeros(shape, np.uint64)
        self.open_carry = np.zeros(shape, bool)

    def rounding_of(self, format):
        if format is BF16:
            return np.full_like(self.mode, NEAREST)
        return self.mode >> (0 if format is F32 else 2) & 3

    @property
    def rounding(self):
        return self.rounding_of(self.format)

    def _denormals(self, format):
        if format is BF16 and self.op.mixed:
            return KEEP_DENORMALS
        if self.op.denormals is not None:
            return self.op.denormals
        return self.mode >> (4 if format in (F32, BF16) else 6) & 3

    def flushes_sources(self, format):
        return self._denormals(format) & 1 == 0

    def flushes_results(self, format):
        return self._denormals(format) & 2 == 0

    def leave_open(self, where, bits=2**64 - 1):
        """Accepts any value of these bits of the result, in lanes for which no source says what is right."""
        self.open |= np.where(where, np.uint64(bits), np.uint64(0))

    def round(self, format, value, rounding=None):
        """The bits of a result, by MODE."""
        bits = format.round(value, self.rounding_of(format) if rounding is None else rounding)
        if format is F16:
            overflowed = np.isfinite(value) & (bits & F16.magnitude == F16.infinity)
            bits = bits - (overflowed & (self.mode & FP16_OVERFLOW != 0))
        flushes = self.flushes_results(format)
        rounded_up = (bits & format.magnitude == format.least_normal) & (
            np.abs(value) < np.abs(format.value(bits))
        )
        self.leave_open(flushes & rounded_up)
        return format.flush(bits, flushes)

    def measure(self):
        """What the plain instruction gives for these sources, for a model that can only bound it."""
        waves = self.before.copy()
        alike = (each for each in ARCHITECTURES.values() if each.generation == waves.architecture.generation)
        waves.exec, waves.architecture = 2**LANES - 1, max(alike, key=lambda each: each.lanes)
        form, program = _plain_program(self.op, waves.architecture)
        for source, kind, bits in zip(form.sources, self.op.sources, self.unflushed, strict=True):
            waves.write(source.index, bits, kind.dwords)
        after = run(program, waves, targets=program.targets[-1:])
        results = _read(after, forms.Register("v", form.destination), self.op.result.dwords)
        return results & self.op.result.ones


@functools.cache
def _plain_program(op, architecture):
    form = forms.plain(op, "_e32" if op.accumulates or len(op.sources) == 1 else "_e64", architecture)
    return form, program_of(op, form)


def program_of(op, form):
    return Program(
        forms.text(op, form), tuple(t for t in form.architecture.targets if t not in op.differs_on)
    )


def _read(waves, source, dwords):
    if isinstance(source, forms.Constant):
        bits = np.uint64(source.bits % 2 ** (32 * dwords))
    elif source.file == "s":
        bits = (waves.pair(source.index) if dwords == 2 else waves.sgpr[:, source.index])[:, None]
    else:
        bits = waves.read64(source.index) if dwords == 2 else waves.vgpr[:, source.index]
    return np.broadcast_to(bits, (len(waves), LANES)).astype(np.uint64)


def _through_dpp(form, bits, active):
    """The permuted source, and the lanes that write."""
    dpp, origin = form.dpp, forms.dpp_controls(form.architecture.rdna)[form.dpp.control]
    readable = (origin >= 0) & (active[:, origin] | bool(dpp.fetch_inactive))
    chosen = (dpp.row_mask >> LANE // 16 & dpp.bank_mask >> LANE // 4 % 4 & 1) == 1
    return np.where(readable, bits[:, origin], 0), active & chosen & (readable | bool(dpp.bound_control))


def _through_sdwa(bits, select, sign_extend):
    shift, width = forms.SDWA_FIELDS[select]
    field = (bits >> shift).astype(np.int64) & (1 << width) - 1
    return TYPES["u32"].wrap(signed(field, width) if sign_extend else field)


def _source_value(env, n, bits, part):
    """Source n as the operation sees it in the low (0) or high (1) part of a packed result."""
    op, form, kind = env.op, env.form, env.op.sources[n]
    if op.mixed and form.op_sel_hi >> n & 1:
        kind = TYPES[op.half]
    if (form.op_sel_hi if part else form.op_sel) >> n & 1 and (op.packed or kind.width == 16):
        bits = bits >> kind.width
    bits = bits & kind.ones
    sign = np.uint64(1 << kind.width - 1)
    if form.abs >> n & 1:
        bits = bits & ~sign
    if (form.neg_hi if part else form.neg) >> n & 1:
        bits = bits ^ sign
    env.unflushed.append(bits)
    env.formats.append(kind.format)
    env.bits.append(kind.format.flush(bits, env.flushes_sources(kind.format)) if kind.format else bits)
    return kind.format.value(env.bits[-1]) if kind.format else kind.integers(bits)


def _finish_float(env, result):
    form, format = env.form, env.format
    nan_sources = [(f, bits) for f, bits in zip(env.formats, env.bits, strict=True) if f]
    if result.dtype.kind == "f":
        result = format.with_first_nan(env.round(format, result), nan_sources)
    # Outside IEEE mode, hardware passes a signalling NaN through most operations.
    env.leave_open(format.is_nan(result) & ~env.ieee, format.quiet)
    if form.omod:
        acts = ~env.ignores_omod & (env.flushes_results(format) | env.op.always_omod) & ~format.is_nan(result)
        scaled = env.round(format, format.value(result) * forms.OUTPUT_FACTORS[form.omod])
        # Whether it scales before or after rounding shows only at the ends of the range.
        env.leave_open(
            acts & ((format.exponent(result) < 2) | (format.exponent(result) >= 2 * format.bias - 1))
        )
        result = np.where(acts, np.where(scaled == format.sign, 0, scaled), result)
    if form.clamp:
        within = np.where(result & format.sign, 0, np.minimum(result, format.one))
        result = np.where(format.is_nan(result), np.where(env.mode & DX10_CLAMP, 0, result), within)
        env.leave_open((env.open != 0) & (env.open != format.quiet))
    return result


@quietly
def compute(op, form, before, raw_sources, part):
    """The result's bits, the carry, and the environment that says which of them are open."""
    env = Env(op, form, before, raw_sources[0].shape)
    result = op.function(env, *(_source_value(env, n, bits, part) for n, bits in enumerate(raw_sources)))
    result, carry = result if op.carries else (result, None)
    if op.result is MASK:
        return None, result, env
    if op.result.format:
        return _finish_float(env, result), carry, env
    if form.clamp:
        result = np.minimum(np.maximum(result, op.result.limits[0]), op.result.limits[1])
    return op.result.wrap(result), carry, env


def _place(op, form, bits, old):
    """The destination register, given the result and the register's old bits."""
    if form.sdwa:
        shift, width = forms.SDWA_FIELDS[form.sdwa.destination]
        extend = form.sdwa.unused == "UNUSED_SEXT"
        placed = _through_sdwa(bits, {8: "BYTE_0", 16: "WORD_0", 32: "DWORD"}[width], extend) << shift
        kept = ~np.uint64((1 << width) - 1 << shift) if form.sdwa.unused == "UNUSED_PRESERVE" else 0
        return placed | old & kept
    if op.result.width == 16 and (op.selects_halves or op.mixed or form.architecture.rdna):
        return bits << 16 | old & 0xFFFF if op.high_half or form.op_sel & 8 else bits | old & 0xFFFF_0000
    return bits


def _permuted_source(op, form):
    """See `reversed-dpp` in docs/errata.md."""
    subtracts = re.fullmatch(r"v_subb?rev(_co)?_u\d+", op.name)
    return int(bool(subtracts or ("sh" in op.name and "rev" in op.name and not form.architecture.rdna)))


def _raw_sources(op, form, before):
    """Each source's bits after DPP and SDWA, and the lanes that write."""
    writing, sources = before.active, []
    for n, (source, kind) in enumerate(zip(form.sources, op.sources, strict=True)):
        if kind is MASK:
            sources.append(before.mask(source.index).astype(np.uint64))
            continue
        bits = _read(before, source, op.dwords(kind))
        if op.packed and kind.width == 32 and form.architecture == GFX1250 and source[0] == "s":
            bits = bits % 2**32 * np.uint64(2**32 + 1)
        if form.dpp and n == _permuted_source(op, form):
            bits, writing = _through_dpp(form, bits, writing)
        if form.sdwa and n < len(form.sdwa.sources):
            bits = _through_sdwa(bits, form.sdwa.sources[n], form.sdwa.sign_extend >> n & 1)
        sources.append(bits)
    return sources, writing


def _expected_state(op, form, before, after):
    """What the model says, with the bits that it leaves open taken from `after`."""
    sources, writing = _raw_sources(op, form, before)
    bits, carry, env = compute(op, form, before, sources, 0)
    expected = before.copy()
    if bits is not None:
        unsure = env.open & op.result.ones
        if op.packed:
            high, _, high_env = compute(op, form, before, sources, 1)
            bits = bits | high << op.result.width
            unsure |= (high_env.open & op.result.ones) << op.result.width
        destination, dwords = forms.Register("v", form.destination), op.dwords(op.result)
        old = _read(before, destination, dwords)
        if not op.packed or form.sdwa:
            bits, unsure = _place(op, form, bits, old), _place(op, form, unsure, 0)
        assert len(before) < FULL_BATCH or np.mean(unsure == 0) > 0.25, "the model leaves most results open"
        expected.write(
            form.destination, bits & ~unsure | _read(after, destination, dwords) & unsure, dwords, writing
        )
    if carry is not None:
        carry = np.where(env.open_carry, after.mask(form.mask_result), carry != 0) & writing
        if op.writes_exec:
            expected.set_mask(EXEC, carry)
        if not (op.writes_exec and form.architecture.rdna):
            expected.set_mask(form.mask_result, carry)
    return expected


def _modes():
    """All settings of MODE in a fixed shuffle, with the usual one and some for omod well represented."""
    flags = (IEEE | DX10_CLAMP, IEEE, DX10_CLAMP, IEEE | DX10_CLAMP | FP16_OVERFLOW)
    every = [mode(*fields) for fields in itertools.product(ROUNDINGS, ROUNDINGS, range(4), range(4), flags)]
    return np.array(every + [mode(), mode(denorm32=0), mode(denorm32=0, denorm64=0, flags=DX10_CLAMP)] * 300)


MODES = _modes()


def inputs(op, form, count, rng):
    """Waves with random sources, MODE and EXEC. A full batch begins with every pair of edge values."""
    waves = Waves(count, VGPRS, seed=rng, architecture=form.architecture)
    waves.mode = rng.choice(MODES, count)
    if form.omod:
        waves.mode[::2] = mode(denorm32=0, denorm64=0, flags=DX10_CLAMP)
    registers = [(n, s, op.sources[n]) for n, s in enumerate(form.sources) if isinstance(s, forms.Register)]
    for n, source, kind in (entry for entry in registers if entry[2] is not MASK):
        kind = TYPES[op.half] if op.mixed and form.op_sel_hi >> n & 1 else kind
        bits = sample(kind, (count, LANES), rng)
        if count >= FULL_BATCH and n < 2:
            bits[:EDGE_WAVES] = edge_pairs(kind, kind)[n].reshape(EDGE_WAVES, LANES)
        if kind.width < 32 * op.dwords(kind):
            bits |= sample(kind, (count, LANES), rng) << kind.width
        if source.file == "s":
            waves.set_pair(source.index, bits[:, 0])
        else:
            waves.write(source.index, bits, op.dwords(kind), where=True)
    waves.exec = exec_masks(count, rng)
    if count >= FULL_BATCH:
        waves.mode[:EDGE_WAVES] = mode()
        waves.exec = np.where(np.arange(count) < count - 12, np.uint64(2**LANES - 1), waves.exec)
    return waves


def verify(op, form, program, before, targets=None):
    after = run(program, before, targets=targets)
    assert_same(after, _expected_state(op, form, before, after), before, program)


class Family:
    """Instructions whose forms are assembled together."""

    def __init__(self, ops, variations=forms.variations):
        self.ops = {op.name: op for op in ops}
        self.variations = variations
        assert len(self.ops) == len(ops)

    def _existing_forms(self, op):
        return [
            form
            for form in self.variations(op)
            if (op.name, form.architecture.generation) in in_need_of_tests()
        ]

    @functools.cached_property
    def programs(self):
        return {
            name: [(form, program_of(op, form)) for form in self._existing_forms(op)]
            for name, op in self.ops.items()
        }

    def check(self, name):
        """Tries the first form on a full batch and every target, and each other on one target in turn."""
        op, rng = self.ops[name], generator(name)
        for turn, (form, program, target) in enumerate(in_turn(self.programs[name])):
            before = inputs(op, form, SMALL_BATCH if turn else FULL_BATCH, rng)
            verify(op, form, program, before, [target] if turn else None)
