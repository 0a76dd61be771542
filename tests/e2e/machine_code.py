"""Machine code for every opcode that llvm-mc knows, found by asking it, with llvm-mc's text for each."""

import functools
import random
import re
from typing import NamedTuple

from harness import in_sdk

CDNA, GFX11, GFX12 = ("gfx90a", "gfx942", "gfx950"), ("gfx1100", "gfx1151"), ("gfx1201", "gfx1250")
RDNA = GFX11 + GFX12
TARGETS = CDNA + RDNA
VGPR, DPP8, SDWA, DPP, LITERAL64, LITERAL = 256, 233, 249, 250, 254, 255

# To morgana these are illegal: what only graphics shaders have, and writing to such as src_scc.
UNDECODED = re.compile(r"exp |export |lds_|ds_param_|ds_direct_|v_(?!cmpx\S+ src_\w+, [^,]*$)\w+ src_")


def any_value(rng, width):
    return rng.getrandbits(width)


def selector(rng, width):
    """The last value of SDWA's selectors is reserved, and crashes llvm-mc."""
    return rng.randrange(2**width - 1)


def register(rng, width):
    """Never a code that asks for another word: llvm-mc crashes when that is missing."""
    number = rng.getrandbits(width) & rng.choice((~3, ~3, ~1, ~0))
    return 0 if number in (DPP8, DPP8 + 1, SDWA, DPP, LITERAL) else number


def immediate(rng, width):
    """Small numbers and sparse patterns have spellings of their own."""
    dense = rng.getrandbits(width)
    return rng.choice(
        (dense, dense & rng.getrandbits(width) & rng.getrandbits(width), dense % 32, dense % 128)
    )


def source(rng, width):
    named, integer, special = rng.randrange(102, 128), rng.randrange(128, 209), rng.randrange(235, 255)
    special = 0 if special in (SDWA, DPP) else special
    return rng.choice((register(rng, width), register(rng, width), named, integer, special))


def literal(rng, width):
    like_inline = (rng.randrange(-17, 66) % 2**32, 0xFFF0, 0x3800, 0x3118, 0x3F80, 0x3F800000, 0x3FF00000)
    return rng.choice((rng.getrandbits(width), rng.getrandbits(16), rng.choice(like_inline)))


class Format(NamedTuple):
    """`seeds` are tried in turn for each opcode. A field is (high bit, low bit, how to choose a value)."""

    name: str
    words: int
    prefix: int
    opcode_low: int
    opcodes: int
    seeds: tuple
    fields: tuple


def bits(*numbers):
    return tuple((number, number, any_value) for number in numbers)


def registers(*lows):
    return tuple((low + 7, low, register) for low in lows)


SIMM16 = (15, 0, immediate)
SOURCES = tuple((low + 8, low, source) for low in (32, 41, 50))
LONG_FIELDS = (*registers(0), *SOURCES, *bits(*range(8, 16), *range(59, 64)))
THREE, TWO, ONE = (sum(VGPR << low for low in (32, 41, 50)[:count]) for count in (3, 2, 1))
LONG_LITERAL = ((63, 32, literal), (95, 64, literal), (95, 64, lambda rng, width: 0))
HIGH_HALVES = 1 << 14 | 3 << 59


def shifted(fields, distance):
    return tuple((high + distance, low + distance, choose) for high, low, choose in fields)


def dpp_words(target):
    """(name, the code of src0, a word, its fields) for each kind of DPP."""
    yield (
        "DPP",
        DPP,
        0xFF015100,
        (*registers(0), (16, 8, any_value), *bits(*range(18, 24)), (31, 24, any_value)),
    )
    if target in RDNA:
        yield "DPP8", DPP8, 0, (*registers(0), (31, 8, any_value))
        yield "DPP8 fi", DPP8 + 1, 0, ((31, 8, any_value),)


def short_formats(target):
    sdst, ssrc0, ssrc1 = (22, 16, register), (7, 0, source), (15, 8, source)
    word = (63, 32, literal)
    for name, prefix, low, count, fields in (
        ("SOP2", 0x80000000, 23, 96, (sdst, ssrc0, ssrc1)),
        ("SOP1", 0xBE800000, 8, 256, (sdst, ssrc0)),
        ("SOPC", 0xBF000000, 16, 128, (ssrc0, ssrc1)),
    ):
        yield Format(name, 1, prefix, low, count, (0, 125) if name == "SOP1" else (0,), fields)
        for field in (field for field in fields if field != sdst):
            others = tuple(other for other in fields if other != field)
            seed = LITERAL << field[1] | 99 << 32
            yield Format(f"{name} literal at {field[1]}", 2, prefix, low, count, (seed,), (*others, word))
            if target == "gfx1250":
                seed = LITERAL64 << field[1] | 99 << 64
                yield Format(
                    f"{name} literal64 at {field[1]}",
                    3,
                    prefix,
                    low,
                    count,
                    (seed,),
                    (*others, *LONG_LITERAL),
                )
    yield Format("SOPK", 1, 0xB0000000, 23, 29, (0,), (sdst, SIMM16))
    yield Format("SOPK literal", 2, 0xB0000000, 23, 29, (99 << 32,), (SIMM16, word))
    yield Format("SOPP", 1, 0xBF800000, 16, 128, (0,), (SIMM16,))

    sdwa = ((39, 32, source), (42, 40, selector), (44, 43, selector), (47, 46, any_value))
    sdwa += ((50, 48, selector), (58, 56, selector), *bits(45, 51, 52, 53, 55, 59, 60, 61, 63))
    sdwa_seeds = tuple(SDWA | selects << 32 for selects in (0x06060600, 0x06060000, 0x060600, 0))
    for name, prefix, low, count, fields in (
        ("VOP1", 0x7E000000, 9, 256, registers(17)),
        ("VOP2", 0x00000000, 25, 62, registers(17, 9)),
        ("VOPC", 0x7C000000, 17, 256, registers(9)),
    ):
        yield Format(name, 1, prefix, low, count, (VGPR, 0), (*fields, (8, 0, source)))
        yield Format(f"{name} literal", 2, prefix, low, count, (LITERAL | 99 << 32,), (*fields, word))
        if target == "gfx1250":
            yield Format(
                f"{name} literal64", 3, prefix, low, count, (LITERAL64 | 99 << 64,), (*fields, *LONG_LITERAL)
            )
        for kind, code, seed, more in dpp_words(target):
            yield Format(
                f"{name} {kind}", 2, prefix, low, count, (code | seed << 32,), fields + shifted(more, 32)
            )
        if target in CDNA:
            yield Format(f"{name} SDWA", 2, prefix, low, count, sdwa_seeds, fields + sdwa)


def cdna_formats():
    yield Format("VOP3", 2, 0xD0000000, 16, 896, (THREE, TWO, ONE, 0), LONG_FIELDS)
    yield Format("VOP3P", 2, 0xD3800000, 16, 128, (THREE, TWO | HIGH_HALVES, ONE | HIGH_HALVES), LONG_FIELDS)
    scale_seed = 0xD3AC0000 | TWO | (0xD3800800 | THREE) << 64
    scale_fields = (*SOURCES[:2], *bits(11, 12, 59, 60), *shifted(LONG_FIELDS, 64))
    yield Format("VOP3PX2", 4, 0, 80, 128, (scale_seed,), scale_fields)

    smem = ((5, 0, register), (12, 6, register), *bits(14, 16, 17), (52, 32, immediate), (63, 57, any_value))
    yield Format("SMEM", 2, 0xC0000000, 18, 256, (1 << 17, 0), smem)
    ds = (SIMM16, *bits(16, 25), *registers(32, 40, 48, 56))
    yield Format("DS", 2, 0xD8000000, 17, 256, (0, 1 << 16), ds)
    flat = ((12, 0, immediate), *bits(13, 16, 17, 25, 55), *registers(32, 40, 56))
    yield Format("FLAT", 2, 0xDC000000, 18, 128, (0,), flat)
    for name, prefix in (("SCRATCH", 0xDC004000), ("GLOBAL", 0xDC008000)):
        yield Format(name, 2, prefix, 18, 128, (0x7F << 48,), (*flat, (54, 48, register)))
    buffer = ((11, 0, immediate), *bits(12, 13, 14, 55), *registers(32, 40), (52, 48, any_value))
    buffer += ((63, 56, source),)
    yield Format("MUBUF", 2, 0xE0000000, 18, 128, (0, 1 << 16), (*buffer, *bits(15, 16, 17)))
    yield Format("MTBUF", 2, 0xE8000000, 15, 16, (0,), (*buffer, (25, 19, any_value), *bits(53, 54)))
    image = ((11, 8, any_value), *bits(7, 12, 13, 14, 15, 16, 17, 25, 63), *registers(32, 40))
    image += ((52, 48, any_value), (57, 53, any_value))
    yield Format("MIMG", 2, 0xF0000000, 18, 128, (0x100, 0x300), image)
    yield Format("EXP", 2, 0xC4000000, 0, 1, (0,), ())
    yield Format("VINTRP", 1, 0xD4000000, 16, 4, (0,), ())


def rdna_formats(target):
    word = (95, 64, literal)
    for name, prefix, count, fixed in (
        ("VOP3", 0xD4000000, 1024, 0),
        ("VOP3P", 0xCC000000, 256 if target in GFX12 else 128, HIGH_HALVES),
    ):
        seeds = tuple(fixed | sources | exec_lo for sources in (THREE, TWO, ONE, 0) for exec_lo in (0, 126))
        yield Format(name, 2, prefix, 16, count, seeds, LONG_FIELDS)
        others = tuple(field for field in LONG_FIELDS if field != SOURCES[0])
        for kind, code, third, more in (("literal", LITERAL, 99, ((31, 0, literal),)), *dpp_words(target)):
            longer = tuple(seed & ~(511 << 32) | code << 32 | third << 64 for seed in seeds[:6])
            yield Format(f"{name} {kind}", 3, prefix, 16, count, longer, others + shifted(more, 64))

    dual = ((8, 0, source), (40, 32, source), *registers(9, 41, 56), (55, 49, any_value))
    banks = VGPR | (VGPR + 1) << 32
    seeds = (banks | 1 << 41, banks)
    yield Format("VOPD", 2, 0xC8000000, 17, 512, seeds, dual)
    literal_seeds = tuple(seed & ~511 | LITERAL | 99 << 64 for seed in seeds)
    yield Format("VOPD literal", 3, 0xC8000000, 17, 512, literal_seeds, (*dual[1:], word))

    interpolation = ((10, 8, any_value), *bits(11, 12, 13, 14, 15, 61, 62, 63))
    yield Format("VINTERP", 2, 0xCD000000, 16, 128, (THREE,), interpolation)
    yield Format("EXP", 2, 0xF8000000, 0, 1, (0,), ())
    yield Format("LDSDIR", 1, 0xCE000000, 20, 4, (0,), ())
    yield Format("DS", 2, 0xD8000000, 18, 256, (0, 1 << 17), (SIMM16, *bits(17), *registers(32, 40, 48, 56)))
    if target == "gfx1250":
        yield from gfx1250_formats()
    yield from gfx11_memory_formats() if target in GFX11 else gfx12_memory_formats()


def gfx1250_formats():
    dual = ((8, 0, source), (40, 32, source), *bits(*range(41, 47)), *registers(48, 56, 64, 72, 80, 88))
    banks = VGPR | (VGPR + 2) << 32 | 2 << 88
    seeds = tuple(banks | second << 72 | third << 80 for second in (2, 0) for third in (2, 0))
    yield Format("VOPD3 first", 3, 0xCF004000, 18, 64, seeds, dual)
    yield Format("VOPD3 second", 3, 0xCF100000, 12, 64, seeds, dual)
    yield Format("VOP3P with formats", 2, 0xCC330000, 16, 1, (THREE,), LONG_FIELDS)
    scales = (*SOURCES[:2], *bits(8, 9, 11, 13, 14, 59, 61, 62), *shifted(LONG_FIELDS, 64))
    for load in (0xCC350000, 0xCC3A0000):
        seeds = tuple(load | THREE | (0xCC000000 | THREE | rest) << 64 for rest in (0, HIGH_HALVES))
        yield Format(f"VOP3PX2 {load:x}", 4, 0, 80, 256, seeds, scales)
    groups = (*registers(64, 72, 80, 88), *bits(7), (51, 50, any_value), (54, 52, any_value))
    for absent in (0, 0x7C7C << 80):
        yield Format(f"tensor {absent:x}", 3, 0xD0400001 | 0x7C << 56 | absent, 14, 256, (0,), groups)


def gfx11_memory_formats():
    smem = ((5, 0, register), (12, 6, register), *bits(13, 14), (52, 32, immediate), (63, 57, any_value))
    yield Format("SMEM", 2, 0xF4000000, 18, 256, (124 << 57, 0), smem)
    flat = ((12, 0, immediate), *bits(13, 14, 15, 55), *registers(32, 40, 56), (54, 48, register))
    for name, prefix in (("FLAT", 0xDC000000), ("SCRATCH", 0xDC010000), ("GLOBAL", 0xDC020000)):
        yield Format(name, 2, prefix, 18, 128, (124 << 48, 124 << 48 | 1 << 14), flat)
    buffer = ((11, 0, immediate), *bits(12, 13, 14, 53, 54, 55), *registers(32, 40), (52, 48, any_value))
    buffer += ((63, 56, source),)
    yield Format("MUBUF", 2, 0xE0000000, 18, 256, (0, 1 << 14), buffer)
    yield Format("MTBUF", 2, 0xE8000000, 15, 16, (0,), (*buffer, *[(24, 19, any_value)] * 3))
    image = ((4, 2, any_value), (11, 8, any_value), *bits(7, *range(12, 18), 53, 54), *registers(32, 40))
    image += ((52, 48, any_value), (62, 58, any_value))
    yield Format("MIMG", 2, 0xF0000000, 18, 256, (0x100, 0x300, 0x8F80), image)
    yield Format(
        "MIMG scattered", 3, 0xF0000005, 18, 256, (0x100, 0x300), (*image, *registers(64, 72, 80, 88))
    )


def gfx12_memory_formats():
    smem = ((5, 0, register), (12, 6, register), *bits(20, 56), (22, 21, any_value), (24, 23, any_value))
    smem += ((55, 32, immediate), (63, 57, any_value))
    yield Format("SMEM", 2, 0xF4000000, 13, 64, (124 << 57, 0), smem)
    policy = (*bits(7), (51, 50, any_value), (54, 52, any_value), (54, 50, any_value), *registers(32, 64))
    common = (*policy, (6, 0, register), (95, 72, immediate))
    for name, prefix in (("FLAT", 0xEC000000), ("SCRATCH", 0xED000000), ("GLOBAL", 0xEE000000)):
        yield Format(name, 3, prefix, 14, 256, (124, 124 | 1 << 52), (*common, *bits(48, 49), *registers(55)))
    resource = (47, 43, any_value)
    buffer = (*common, resource, *bits(22, 62, 63), *[(60, 55, any_value)] * 2)
    yield Format("MUBUF", 3, 0xC4000000 | 1 << 55, 14, 128, (0, 1 << 52), buffer)
    yield Format("MTBUF", 3, 0xC4200000 | 1 << 55, 14, 16, (0,), buffer)
    image = (
        *policy,
        resource,
        (2, 0, any_value),
        (25, 22, any_value),
        *bits(4, 5, 6),
        *registers(72, 80, 88),
    )
    masks = (1 << 22, 3 << 22, 15 << 22 | 16, 0x7C7C << 80 | 0x7C << 56 | 1 << 22 | 1)
    yield Format("VIMAGE", 3, 0xD0000000, 14, 256, masks, (*image, *bits(55), *registers(56)))
    yield Format(
        "VSAMPLE", 3, 0xE4000000, 14, 256, masks[:1], (*image, *bits(3, 13, 40), (61, 57, any_value))
    )


def formats(target):
    return [*short_formats(target), *(rdna_formats(target) if target in RDNA else cdna_formats())]


def _llvm_mc(target, items, marker, *options):
    """One run for all items. Gives the lines that llvm-mc wrote for each, or none if it complained."""
    options += ("-mattr=+real-true16",) * (target in GFX12)  # It is the default only for GFX11.
    text = "".join(f"{item}\n{marker}\n" for item in items)
    done = in_sdk(
        "llvm-mc", "-triple=amdgcn-amd-amdhsa", f"-mcpu={target}", *options, input=text, status=None
    )
    answers = re.split(r"^\ts_movk_i32 exec_hi, 0x1234.*\n", done.stdout, flags=re.MULTILINE)[:-1]
    assert len(answers) == len(items), done.stderr[-2000:]
    for line in re.findall(r"^<stdin>:(\d+):", done.stderr, re.MULTILINE):
        answers[(int(line) - 1) // 2] = ""
    return [answer.splitlines() for answer in answers]


def disassemble(target, codes):
    """For each byte string, llvm-mc's text if that is one instruction with valid operands, or None."""
    items = ["[0x" + code.hex(" ").replace(" ", " 0x") + "]" for code in codes]
    answers = _llvm_mc(target, items, "[0x34 0x12 0x7f 0xb0]", "-disassemble")
    return [
        " ".join(lines[0].split())
        if len(lines) == 1 and "/*" not in lines[0] and ";" not in lines[0]
        else None
        for lines in answers
    ]


def assemble(target, texts):
    """For each line, its bytes, or None if llvm-mc refuses it."""
    answers = _llvm_mc(target, texts, "s_movk_i32 exec_hi, 0x1234", "-show-encoding")
    found = (re.search(r"encoding: \[([0-9a-fx,]*)\]", "".join(lines)) for lines in answers)
    return [match and bytes.fromhex(match[1].replace("0x", "").replace(",", "")) for match in found]


def _bytes(form, value):
    return value.to_bytes(4 * form.words, "little")


@functools.cache
def opcodes(target):
    """(format, an instruction as a number, its text) for each opcode of each format that llvm-mc accepts."""
    trials = [
        (form, opcode, form.prefix | opcode << form.opcode_low | seed)
        for form in formats(target)
        for opcode in range(form.opcodes)
        for seed in form.seeds
    ]
    trials = [trial for trial in trials if not _crashes_llvm_mc(target, _bytes(trial[0], trial[2]))]
    texts = disassemble(target, [_bytes(form, value) for form, _, value in trials])
    known = [(trial, text) for trial, text in zip(trials, texts, strict=True) if text]
    codes = assemble(target, [text for _, text in known])
    found = {}
    # The seed to vary is the first that assembles too, if any does.
    for ((form, opcode, value), text), code in sorted(
        zip(known, codes, strict=True), key=lambda pair: not pair[1]
    ):
        if code and len(code) == 4 * form.words:
            value = int.from_bytes(code, "little")
        found.setdefault((form.name, opcode), (form, value, text))
    return list(found.values())


def mnemonic_of(text):
    """Without the suffix that names an encoding, and for a VOPD the first."""
    return re.sub(r"^(v)_dual|(_e32|_e64|_dpp|_sdwa)+$", r"\1", text.split()[0])


def mnemonics(target):
    return {mnemonic_of(text) for _, _, text in opcodes(target)}


def _vary(rng, form, value):
    for high, low, choose in rng.sample(form.fields, min(len(form.fields), rng.randint(1, 5))):
        width = high - low + 1
        value = value & ~(2**width - 1 << low) | choose(rng, width) << low
    return value


def _crashes_llvm_mc(target, code):
    """Its disassembler trusts a barrier's number, and the formats and registers of the F8F6F4 products."""
    if target in GFX12 and code[2:4] >= b"\x80" and code[3] == 0xBE and code[1] in (78, 79, 80, 81, 82, 87):
        return code[0] != 125 and not 128 <= code[0] <= 208
    value = int.from_bytes(code[-8:], "little")
    if target == "gfx1250" and len(code) >= 8 and value >> 16 & 0xFFFF == 0xCC33:
        return (
            value >> 11 & 7 > 4
            or (value >> 14 & 1 and value >> 59 & 3)
            or not all(VGPR <= value >> low & 511 <= 496 and not value >> low & 1 for low in (32, 41))
        )
    if len(code) < 8 or value >> 16 & 0xFFFF not in (0xD3AD, 0xD3AE):
        return False
    registers_fit = all(VGPR <= value >> low & 511 <= 504 and not value >> low & 1 for low in (32, 41))
    return value >> 8 & 7 > 4 or value >> 61 > 4 or not registers_fit


def samples(target, variants, seed):
    """Maps bytes to text, for each opcode and for variants of it with random fields.

    A variant is kept if its text assembles: the disassembler also takes operands that no program can have.
    """
    rng = random.Random(seed)
    codes = {_bytes(form, value) for form, value, _ in opcodes(target)}
    for form, value, _ in opcodes(target):
        count = variants * (8 if form.name.startswith(("SOPP", "SOPK")) else 1)
        codes.update(_bytes(form, _vary(rng, form, value)) for _ in range(count))
    codes = [code for code in sorted(codes) if not _crashes_llvm_mc(target, code)]
    answers = zip(codes, disassemble(target, codes), strict=True)
    texts = {code: text for code, text in answers if text and not UNDECODED.match(text)}
    again = assemble(target, list(texts.values()))
    return {code: text for (code, text), twin in zip(texts.items(), again, strict=True) if twin == code}
