"""Programs as assembly text, which llvm-mc assembles many at a time."""

import re
import struct
import tempfile
from pathlib import Path
from typing import NamedTuple

from harness import in_sdk


class Architecture(NamedTuple):
    """Targets on which a program means the same. One whose name ends in w64 runs RDNA's wider waves."""

    targets: tuple
    lanes: int
    generation: str

    @property
    def rdna(self):
        """Of RDNA's lineage, whose operands and modifiers all later generations keep."""
        return self.generation != "CDNA"

    @property
    def gfx12(self):
        return self.generation not in ("CDNA", "RDNA")

    def __str__(self):
        return f"{self.generation}-wave{self.lanes}"

    @property
    def mask_dwords(self):
        return self.lanes // 32


TARGETS = ("gfx90a", "gfx942", "gfx950")
CDNA = Architecture(TARGETS, 64, "CDNA")
RDNA32 = Architecture(("gfx1100", "gfx1151"), 32, "RDNA")
RDNA64 = Architecture(("gfx1151w64",), 64, "RDNA")
RDNA4_32 = Architecture(("gfx1201",), 32, "RDNA4")
RDNA4_64 = Architecture(("gfx1201w64",), 64, "RDNA4")
GFX1250 = Architecture(("gfx1250",), 32, "GFX1250")
EVERY_RDNA = (RDNA32, RDNA64, RDNA4_32, RDNA4_64)
ARCHITECTURES = {target: each for each in (CDNA, *EVERY_RDNA, GFX1250) for target in each.targets}
GENERATIONS = tuple(dict.fromkeys(each.generation for each in ARCHITECTURES.values()))
WAVE32, WAVE64 = (tuple(t for t, each in ARCHITECTURES.items() if each.lanes == n) for n in (32, 64))

# For RDNA, llvm-mc knows all other instructions by their CDNA names too.
_RDNA_NAMES = {"v_addc_co": "v_add_co_ci", "v_subb_co": "v_sub_co_ci", "v_subbrev_co": "v_subrev_co_ci"}
_RDNA_NAMES |= {f"v_{op}_{kind}": f"v_{op}_nc_{kind}" for op in ("add", "sub") for kind in ("u16", "i16")}
_RDNA_NAMES |= {"ds_cmpst": "ds_cmpstore", "v_dot2c_f32_bf16": "v_dot2acc_f32_bf16"}
_RENAMED = re.compile(f"\\b({'|'.join(_RDNA_NAMES)})(?=[_ ])")

_GFX12_BITS = re.compile(r"(_atomic_.*) glc\b")

_waiting = {target: [] for target in ARCHITECTURES}


def processor(target):
    return target.removesuffix("w64")


class Program:
    """Assembly text for some targets, to which s_endpgm is added. Labels are numbers (`1:`, `1b`, `1f`).

    The first use of any program assembles all that exist by then, so make many before running one.
    """

    def __init__(self, text, targets=TARGETS):
        self.text = "\n".join(line.strip() for line in text.strip().splitlines())
        self.candidates = tuple(targets)
        self._code = {}
        self.errors = {}
        for target in self.candidates:
            _waiting[target].append(self)

    def __repr__(self):
        return self.text.replace("\n", "; ")

    def code(self, target):
        """The machine code, or None if llvm-mc refuses the program for this target."""
        if target in self.candidates and target not in self._code and target not in self.errors:
            _assemble_waiting(target)
        return self._code.get(target)

    @property
    def architecture(self):
        return ARCHITECTURES[self.candidates[0]]

    @property
    def targets(self):
        """Those of its targets for which llvm-mc accepts it."""
        return tuple(target for target in self.candidates if self.code(target) is not None)


def _text_section(elf):
    (table,) = struct.unpack_from("<Q", elf, 0x28)
    entry_size, count = struct.unpack_from("<HH", elf, 0x3A)
    for index in range(count):
        _, _, flags, _, offset, size = struct.unpack_from("<IIQQQQ", elf, table + index * entry_size)
        if flags & 4:  # SHF_EXECINSTR
            return elf[offset : offset + size]
    raise AssertionError("llvm-mc wrote no code section")


def _run_llvm_mc(programs, target):
    """The programs' code, each after its length; or None, having given each bad program its error."""
    lines, owners = [], []
    for index, program in enumerate(programs):
        own = [f".long .Lend{index} - . - 4", *program.text.splitlines(), "s_endpgm", f".Lend{index}:"]
        lines += own
        owners += [program] * len(own)
    with tempfile.TemporaryDirectory() as directory:
        output = Path(directory) / "programs.o"
        options = ("-triple=amdgcn-amd-amdhsa", f"-mcpu={processor(target)}", "-filetype=obj", "-o", output)
        if (architecture := ARCHITECTURES[target]).rdna:
            options += (f"-mattr=+real-true16,+wavefrontsize{architecture.lanes}",)
            lines = [_RENAMED.sub(lambda found: _RDNA_NAMES[found[1]], line) for line in lines]
        if architecture.gfx12:
            lines = [_GFX12_BITS.sub(r"\1 th:TH_ATOMIC_RETURN", line) for line in lines]
        done = in_sdk("llvm-mc", *options, input="\n".join(lines), status=None)
        if done.returncode == 0:
            return _text_section(output.read_bytes())
    errors = re.findall(r"^<stdin>:(\d+):\d+: error: (.*)$", done.stderr, re.MULTILINE)
    assert errors, f"llvm-mc failed: {done.stderr}"
    for line, message in errors:
        owners[int(line) - 1].errors[target] = f"{lines[int(line) - 1]}: {message}"
    return None


def _assemble_waiting(target):
    programs, _waiting[target] = _waiting[target], []
    while (section := _run_llvm_mc(programs, target)) is None:
        programs = [program for program in programs if target not in program.errors]
    at = 0
    for program in programs:
        (size,) = struct.unpack_from("<I", section, at)
        program._code[target] = section[at + 4 : at + 4 + size]
        at += 4 + size


def in_turn(programs):
    """Of (form, program) pairs, yields those that llvm-mc accepts, each with one of its targets in turn."""
    accepted = [(form, program) for form, program in programs if program.targets]
    assert accepted, f"llvm-mc refuses {programs[0][1].errors}"
    for turn, (form, program) in enumerate(accepted):
        yield form, program, program.targets[-1 - turn % len(program.targets)]
