"""The ways to write a vector ALU instruction: its encodings, kinds of operand and modifiers."""

import functools
import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from assembler import CDNA, GFX1250, RDNA4_32, RDNA4_64, RDNA32, RDNA64, Architecture
from floats import BF16, F32, F64
from machine import LANE, VCC
from values import TYPES, generator

DESTINATION, MASK_SOURCE, MASK_RESULT, SCALAR_SOURCE = 6, 20, 22, 10

INLINE_FLOATS = {text: float(text) for text in ("0.5", "-0.5", "1.0", "-1.0", "2.0", "-2.0", "4.0", "-4.0")}
INLINE_FLOATS["0.15915494"] = 1 / (2 * math.pi)
INVERSE_TWO_PI_F64 = 0x3FC45F306DC9C882  # One below the nearest double.

OUTPUT_FACTORS = {"mul:2": 2.0, "mul:4": 4.0, "div:2": 0.5}
SDWA_FIELDS = {f"BYTE_{n}": (8 * n, 8) for n in range(4)} | {
    "WORD_0": (0, 16),
    "WORD_1": (16, 16),
    "DWORD": (0, 32),
}
SDWA_UNUSED = ("UNUSED_PAD", "UNUSED_SEXT", "UNUSED_PRESERVE")


def registers(file, index, count):
    if (file, index) == ("s", VCC):
        return "vcc" if count == 2 else "vcc_lo"
    return f"{file}{index}" if count == 1 else f"{file}[{index}:{index + count - 1}]"


class Register(NamedTuple):
    file: str
    index: int


class Constant(NamedTuple):
    text: str
    bits: int


def inline_integer(number):
    return Constant(str(number), number % 2**64)


def inline_float(text, kind):
    """Integer operands get the pattern of F32, or of F64 when they have 64 bits."""
    format = kind.format or (F64 if kind.width == 64 else F32)
    if format is F64 and text == "0.15915494":
        return Constant("0.15915494309189532", INVERSE_TWO_PI_F64)
    return Constant(text, int(format.round(np.array([INLINE_FLOATS[text]], format.wide))[0]))


def literal(kind, rng):
    """The 32 bits of a literal are the high half of an F64, and are extended for a 64-bit integer."""
    width = min(kind.width, 32)
    bits = (
        int(rng.integers(0x41, 0x47)) << width - 8
        | int(rng.integers(1, 256))
        | int(rng.integers(2)) << width - 1
    )
    if kind.format is F64:
        return Constant(hex(bits), bits << 32)
    return Constant(
        hex(bits), bits | (0xFFFF_FFFF << 32 if kind.width == 64 and kind.signed and bits >> 31 else 0)
    )


@functools.cache
def dpp_controls(rdna):
    """For each control, the lane from which each lane reads, or -1 for none."""
    row, column = LANE & ~15, LANE & 15
    controls = {"row_mirror": LANE ^ 15, "row_half_mirror": LANE ^ 7}
    for order in ([0, 1, 2, 3], [1, 0, 3, 2], [2, 3, 0, 1], [3, 3, 0, 1], [2, 2, 2, 2]):
        controls[f"quad_perm:{order}"] = LANE & ~3 | np.array(order)[LANE & 3]
    for n in range(1, 16):
        controls[f"row_shl:{n}"] = np.where(column + n < 16, LANE + n, -1)
        controls[f"row_shr:{n}"] = np.where(column >= n, LANE - n, -1)
        controls[f"row_ror:{n}"] = row + (column - n) % 16
    if rdna:
        controls |= {f"row_share:{n}": row + n for n in range(16)}
        for order in ([7, 6, 5, 4, 3, 2, 1, 0], [1, 5, 5, 0, 7, 2, 6, 3]):
            controls[f"dpp8:{order}"] = LANE & ~7 | np.array(order)[LANE & 7]
        return controls | {f"row_xmask:{n}": LANE ^ n for n in range(16)}
    controls |= {f"row_newbcast:{n}": row + n for n in range(16)}
    controls |= {"wave_shl:1": np.where(LANE < 63, LANE + 1, -1), "wave_rol:1": (LANE + 1) % 64}
    controls |= {"wave_shr:1": LANE - 1, "wave_ror:1": (LANE - 1) % 64}
    return controls | {"row_bcast:15": row - 1, "row_bcast:31": np.where(LANE >= 32, 31, -1)}


class Dpp(NamedTuple):
    control: str
    row_mask: int = 15
    bank_mask: int = 15
    bound_control: bool = False
    fetch_inactive: bool = False

    def __str__(self):
        masks = f" row_mask:{self.row_mask} bank_mask:{self.bank_mask}" + " bound_ctrl:1" * self.bound_control
        return self.control + masks * ("dpp8" not in self.control) + " fi:1" * self.fetch_inactive


class Sdwa(NamedTuple):
    sources: tuple
    destination: str = "DWORD"
    unused: str = "UNUSED_PAD"
    sign_extend: int = 0


@dataclass(frozen=True)
class Form:
    """Bit n of a modifier belongs to source n, and bit 3 of op_sel to the destination."""

    encoding: str
    sources: tuple
    destination: int = DESTINATION
    mask_result: int = VCC
    abs: int = 0
    neg: int = 0
    neg_hi: int = 0
    op_sel: int = 0
    op_sel_hi: int = 7
    clamp: bool = False
    omod: str = ""
    dpp: Dpp | None = None
    sdwa: Sdwa | None = None
    suffix: str = ""
    architecture: Architecture = CDNA


def _register_text(op, form, register, kind, op_sel_bit):
    if kind is TYPES["mask"]:
        return registers(*register, form.architecture.mask_dwords)
    names_half = form.architecture.rdna and register.file == "v" and kind.width == 16 and not op.in_vop3p
    names_half &= "ashr_pk" not in op.name  # LLVM writes its result as a whole register.
    return registers(*register, op.dwords(kind)) + (".l", ".h")[form.op_sel >> op_sel_bit & 1] * names_half


def _source_text(op, form, n):
    source = form.sources[n]
    text = source.text if isinstance(source, Constant) else _register_text(op, form, source, op.sources[n], n)
    if form.sdwa and form.sdwa.sign_extend >> n & 1:
        text = f"sext({text})"
    if form.abs >> n & 1:
        text = f"abs({text})"
    return f"neg({text})" if form.neg >> n & 1 and not op.packed else text


def _modifiers(op, form, count):
    def bit_list(name, bits, positions=range(count)):
        return f"{name}:{[bits >> n & 1 for n in positions]}"

    if op.in_vop3p:
        if form.encoding in ("", "_e64_dpp"):
            yield from (bit_list("op_sel", form.op_sel), bit_list("op_sel_hi", form.op_sel_hi))
        if op.packed and form.neg | form.neg_hi:
            yield from (bit_list("neg_lo", form.neg), bit_list("neg_hi", form.neg_hi))
    elif form.op_sel and (not form.architecture.rdna or "ashr_pk" in op.name):
        yield bit_list("op_sel", form.op_sel, [*range(count), 3])
    yield from (form.suffix, "clamp" * form.clamp, form.omod, str(form.dpp or ""))
    if form.sdwa:
        if op.result is not TYPES["mask"]:
            yield f"dst_sel:{form.sdwa.destination} dst_unused:{form.sdwa.unused}"
        yield from (f"src{n}_sel:{select}" for n, select in enumerate(form.sdwa.sources))


def text(op, form):
    operands = []
    if op.result is not TYPES["mask"]:
        operands.append(_register_text(op, form, Register("v", form.destination), op.result, 3))
    if (op.result is TYPES["mask"] or op.carries) and not (op.writes_exec and form.architecture.rdna):
        operands.append(registers("s", form.mask_result, form.architecture.mask_dwords))
    count = len(op.sources) - op.accumulates
    operands += [_source_text(op, form, n) for n in range(count)]
    modifiers = " ".join(filter(None, _modifiers(op, form, count)))
    return f"{op.name}{form.encoding} {', '.join(operands)} {modifiers}"


def _with_source(form, n, source):
    return replace(form, sources=(*form.sources[:n], source, *form.sources[n + 1 :]))


def plain(op, encoding, architecture=CDNA):
    """All sources in VGPRs, and no modifier."""
    mask = Register("s", MASK_SOURCE if encoding == "_e64" else VCC)
    sources = [mask if kind is TYPES["mask"] else Register("v", 2 * n) for n, kind in enumerate(op.sources)]
    if op.accumulates:
        sources[-1] = Register("v", DESTINATION)
    if op.literal_source is not None:
        sources[op.literal_source] = literal(op.sources[op.literal_source], generator(op.name))
    mask_result = MASK_RESULT if encoding == "_e64" else VCC
    return Form(encoding, tuple(sources), mask_result=mask_result, architecture=architecture)


def in_place(op, form, n=0):
    """The result replaces source n."""
    form = replace(form, destination=2 * n, mask_result=MASK_SOURCE if form.encoding == "_e64" else VCC)
    return _with_source(form, len(op.sources) - 1, Register("v", 2 * n)) if op.accumulates else form


class _Variations:
    """Seeded choices among one instruction's forms. llvm-mc decides later which of them exist."""

    def __init__(self, op, architecture):
        self.op, self.architecture, self.rng = op, architecture, generator(op.name, architecture)
        written = op.sources[: len(op.sources) - op.accumulates]
        self.free = [
            n for n, kind in enumerate(written) if kind is not TYPES["mask"] and n != op.literal_source
        ]
        self.floats = sum(1 << n for n in self.free if op.sources[n].format or op.moves_floats)
        # A carry's register takes the bits of abs, which llvm-mc then drops without a word.
        self.absolutes = 0 if op.carries else self.floats
        self.can_clamp = bool(op.result.format or op.saturates)

    def pick(self, choices):
        return list(choices)[self.rng.integers(len(choices))]

    def bits(self, allowed):
        return int(self.rng.integers(16)) & allowed

    def signs(self, form):
        if self.op.packed:
            return replace(form, neg=self.bits(self.floats), neg_hi=self.bits(self.floats))
        return replace(form, abs=self.bits(self.absolutes), neg=self.bits(self.floats))

    def constant(self, form, n):
        kind = TYPES[self.op.half] if self.op.mixed and form.op_sel_hi >> n & 1 else self.op.sources[n]
        if kind.format is BF16 or self.op.integer_constants or self.rng.integers(2):
            source = inline_integer(self.pick([-16, -1, 0, 1, 5, 31, 64]))
        else:
            source = inline_float(self.pick(INLINE_FLOATS), kind)
        if self.architecture.rdna and self.op.repeats_constants and n < 2:
            source = Constant(source.text, source.bits % 2**16 * 0x10001)
        if self.architecture.rdna and not self.op.in_vop3p:
            form = replace(form, op_sel=form.op_sel & ~(1 << n))
        if self.op.packed and kind.width == 32:
            form = replace(form, op_sel=form.op_sel & ~(1 << n), op_sel_hi=form.op_sel_hi & ~(1 << n))
        return _with_source(form, n, source)

    def scalar(self, form, n):
        if self.architecture.rdna and not self.op.in_vop3p:
            form = replace(form, op_sel=form.op_sel & ~(1 << n))
        return _with_source(form, n, Register("s", SCALAR_SOURCE))

    def dpp(self, form, control):
        # What a lane that DPP turns off leaves in a lane mask is not documented.
        every_lane = self.op.carries or self.op.result is TYPES["mask"] or "dpp8" in control
        masks = (15, 15, True) if every_lane else (self.bits(15) | 2, self.bits(15) | 4, self.bits(1))
        dpp = Dpp(control, *masks, fetch_inactive=self.bits(self.architecture.rdna))
        short = form.encoding == "_e32"
        form = replace(form, encoding="_dpp" if short else "_e64_dpp", dpp=dpp)
        return form if short and "dpp8" in control else self.signs(form)

    def short(self):
        form = plain(self.op, "_e32", self.architecture)
        yield from (form, self.scalar(form, 0), self.constant(form, 0))
        yield _with_source(in_place(self.op, form, self.free[-1]), 0, literal(self.op.sources[0], self.rng))
        for control in (self.pick(dpp_controls(rdna=False)), f"row_newbcast:{self.bits(15)}"):
            yield self.dpp(in_place(self.op, form), control)
        yield self.sdwa(form)
        yield self.sdwa(self.scalar(form, self.pick(self.free)))

    def rdna(self):
        """What RDNA adds. Its arithmetic, constants and modifiers are those of CDNA, so a sample serves."""
        op, controls = self.op, list(dpp_controls(rdna=True))
        eight = self.pick([control for control in controls if "dpp8" in control])
        first, second = self.pick([(self.pick(controls), eight), (eight, self.pick(controls))])
        if op.literal_source is None and not (op.accumulates and op.packed):
            long, n = plain(op, "" if op.in_vop3p else "_e64", self.architecture), self.pick(self.free)
            yield long
            yield replace(self.signs(self.halves(in_place(op, long, n))), clamp=self.can_clamp)
            yield self.signs(self.scalar(self.constant(self.halves(long), n), self.pick(self.free)))
            if not op.in_vop3p:
                yield _with_source(long, n, literal(op.sources[n], self.rng))
            yield self.dpp(self.halves(in_place(op, long)), first)
            if self.architecture.gfx12 and op.result.format and not op.in_vop3p:
                yield replace(long, omod=self.pick(OUTPUT_FACTORS))
        if self.has_short_form:
            short = plain(op, "_e32", self.architecture)
            yield self.halves(short)
            yield self.dpp(self.halves(in_place(op, short)), second)

    @property
    def has_short_form(self):
        return len(self.free) < 3 and not self.op.mixed and (self.op.accumulates or not self.op.packed)

    def sdwa(self, form):
        selects = tuple(self.pick(SDWA_FIELDS) for _ in self.free)
        integers = sum(1 << n for n in self.free) & ~self.floats
        sdwa = Sdwa(selects, self.pick(SDWA_FIELDS), self.pick(SDWA_UNUSED), self.bits(integers))
        form = replace(form, encoding="_sdwa", sdwa=sdwa, clamp=bool(self.op.result.format and self.bits(1)))
        if self.op.result is TYPES["mask"]:
            form = replace(form, mask_result=self.pick([VCC, MASK_RESULT]))
        return form if self.op.moves_floats else self.signs(form)

    def halves(self, form):
        every = sum(1 << n for n in self.free)
        if self.op.in_vop3p:
            chosen = {"op_sel": self.bits(every), "op_sel_hi": self.bits(every)}
            return form if form.encoding == "_e32" else replace(form, **chosen)
        narrow = sum(1 << n for n in self.free if self.op.sources[n].width == 16)
        op_sel = self.bits(narrow | 8 * (self.op.result.width == 16))
        op_sel |= op_sel >> 1 & 4 * self.op.accumulates
        return replace(form, op_sel=op_sel) if self.op.selects_halves or self.architecture.rdna else form

    def long(self):
        op = self.op
        form = plain(op, "" if op.in_vop3p else "_e64")
        if op.accumulates and op.packed:
            return
        yield form
        yield self.signs(self.halves(in_place(op, form, self.pick(self.free))))
        for n in self.free:
            first, second = self.pick([(self.scalar, self.constant), (self.constant, self.scalar)])
            yield first(self.signs(self.halves(form)), n)
            yield second(form, n)
        if self.floats:
            yield replace(form, neg=self.floats, **{"neg_hi" if op.packed else "abs": self.absolutes})
        if self.can_clamp:
            yield replace(self.halves(form), clamp=True)
        if op.result.format and not op.in_vop3p:
            yield replace(form, omod=self.pick(OUTPUT_FACTORS), clamp=bool(self.bits(1)))
        if op.in_vop3p or op.selects_halves:
            yield from (self.halves(form) for _ in range(4))


def variations(op):
    """Forms that between them use every encoding, kind of operand and modifier."""
    choices = _Variations(op, CDNA)
    forms = list(choices.long()) if op.literal_source is None else []
    forms += choices.short() if choices.has_short_form else []
    for narrow, wide in ((RDNA32, RDNA64), (RDNA4_32, RDNA4_64)):
        of_wide = list(_Variations(op, wide).rdna())
        forms += [of_wide[0], of_wide[-1], *_Variations(op, narrow).rdna()]
    return list(dict.fromkeys([*forms, *_Variations(op, GFX1250).rdna()]))
