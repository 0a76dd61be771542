"""Programs as assembly text, which llvm-mc assembles many at a time."""

import re
import struct
import tempfile
from pathlib import Path

from harness import in_sdk

TARGETS = ("gfx90a", "gfx942", "gfx950")

_waiting = {target: [] for target in TARGETS}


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
        options = ("-triple=amdgcn-amd-amdhsa", f"-mcpu={target}", "-filetype=obj", "-o", output)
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
