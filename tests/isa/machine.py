"""Runs programs on batches of waves, on every back end, and compares all of their state.

    before = Waves(count=4, vgprs=8)        # Random registers, all lanes on, a kernel's usual MODE.
    before.vgpr[:, 0] = ...                 # [wave, register, lane]
    expected = before.copy()
    expected.write(2, before.vgpr[:, 0] + before.vgpr[:, 1])
    check(Program("v_add_u32 v2, v0, v1"), before, expected)

For results held to a bound, `after = run(...)`, judge them, copy them to `expected`, and `assert_same`.
conftest.py tells how a test claims the instructions that it checks.
"""

import contextlib
import ctypes
import enum
import functools
import os
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np
from assembler import ARCHITECTURES, CDNA, processor
from harness import BUILD

BACKENDS = ("avx512", "avx2", "portable")
LANES = 64
LANE = np.arange(LANES)
ALL_LANES = 2**LANES - 1
PAGE = 4096

FLAT_SCRATCH, VCC, TTMP, M0, EXEC = 102, 106, 108, 124, 126
READ, WRITE, EXECUTE = 1, 2, 4

CODE = 0x7F12_3450_0000
SCRATCH = 0x7F66_1234_5000  # On CDNA, a test puts it in FLAT_SCRATCH.
SHARED_APERTURE, PRIVATE_APERTURE = 0x1_0000, 0x2_0000
HW_ID, XCC_ID, SHADER_CLOCK_MHZ = 0x0123_4567, 5, 2200

NEAREST, UP, DOWN, TO_ZERO = range(4)
FLUSH_BOTH, FLUSH_RESULTS, FLUSH_SOURCES, KEEP_DENORMALS = range(4)
DX10_CLAMP, IEEE, FP16_OVERFLOW, GPR_INDEX = 1 << 8, 1 << 9, 1 << 23, 1 << 27


def mode(
    round32=NEAREST,
    round64=NEAREST,
    denorm32=KEEP_DENORMALS,
    denorm64=KEEP_DENORMALS,
    flags=IEEE | DX10_CLAMP,
):
    """A value of the MODE register. The settings of F64 hold for F16 too."""
    return round32 | round64 << 2 | denorm32 << 4 | denorm64 << 6 | flags


Stop = enum.IntEnum(
    "Stop",
    "NONE BUDGET SPIN SPIN_LDS SLEEP PACE BARRIER MESSAGE GWS HALT OTHER_BARRIER TRAP END FAULT ILLEGAL",
    start=0,
)


class Mapping(NamedTuple):
    """Pages of GPU memory. No two mappings are neighbours on the host."""

    address: int
    size: int
    rights: int = READ | WRITE


class _Mapping(ctypes.Structure):
    _fields_ = (("address", ctypes.c_uint64), ("size", ctypes.c_uint32), ("rights", ctypes.c_uint32))


_JOB_WORDS = """code_size target runs waves lanes vgprs accs lds_size mapping_count
    shared_aperture private_aperture hw_id xcc_id shader_clock_mhz"""


class _Job(ctypes.Structure):
    _fields_ = (
        ("code", ctypes.c_char_p),
        ("code_address", ctypes.c_uint64),
        ("rdna_scratch", ctypes.c_uint64),
        ("budget", ctypes.c_int64),
        ("mappings", _Mapping * 8),
        *((name, ctypes.c_uint32) for name in _JOB_WORDS.split()),
    )


_OUTCOME_WORDS = "stop detail fault_rights fault_lane fault_mapped gws_resource gws_value progressed"
_OUTCOME = np.dtype(
    [(name, "u8") for name in ("pc", "stop_pc", "fault_address", "executed", "interpreted")]
    + [(name, "u4") for name in _OUTCOME_WORDS.split()]
    + [("stops", "u4", 16)]
)


# The instructions, as in `implemented`, of the programs run since conftest.py last cleared it.
executed = set()

# The next programs also run compiled, one on each of these back ends.
backends_to_compile = []


@functools.cache
def _runner():
    path = Path(os.environ.get("WAVE_RUNNER_BUILD", BUILD)) / "lib" / "libwave_runner.so"
    assert path.exists(), f"{path} is missing: run `make test-build`"
    os.environ.pop("LD_PRELOAD", None)  # A sanitizer's runtime would only slow the assembler.
    library = ctypes.CDLL(str(path))
    library.runner_run.argtypes = (ctypes.c_void_p,) * 3
    library.runner_list_ops.argtypes = (ctypes.c_void_p,) * 2
    library.runner_select_backend.restype = ctypes.c_char_p
    library.runner_op_name.restype = ctypes.c_char_p
    library.runner_op_is_implemented.restype = ctypes.c_bool
    return library


def refusal(backend):
    """Why this host cannot run a back end, or None."""
    reason = _runner().runner_select_backend(backend.encode())
    return reason and reason.decode()


@functools.cache
def host_backends():
    return [backend for backend in BACKENDS if not refusal(backend)]


@contextlib.contextmanager
def compiling():
    """Runs everything as compiled code meanwhile."""
    _runner().runner_select_engine(b"jit")
    try:
        yield
    finally:
        _runner().runner_select_engine(b"interp")


def op_name(op):
    return _runner().runner_op_name(int(op)).decode()


def _target_number(target):
    return _runner().runner_find_target(processor(target).encode())


def _generation(target):
    return ARCHITECTURES[target].generation


def instruction_size(code, target):
    """The size of the first instruction in these bytes, or 0 if they are none."""
    return _runner().runner_instruction_size(_target_number(target), code, len(code))


@functools.cache
def implemented():
    """The rows of the instruction table that are not marked as missing, as (mnemonic, generation)."""
    return {
        (op_name(op), _generation(target))
        for target in ARCHITECTURES
        for op in range(1, _runner().runner_op_count())
        if _runner().runner_op_is_implemented(op, _target_number(target))
    }


@functools.cache
def in_need_of_tests():
    """All of those, except what gfx1250 shares with RDNA 4: many of their tests need waves of 64."""
    return implemented() - {(name, "GFX1250") for name, generation in implemented() if generation == "RDNA4"}


def targets_with(mnemonic, targets):
    """llvm-mc takes some names of one generation for other instructions of the next."""
    return [target for target in targets if (mnemonic, _generation(target)) in implemented()]


def lanes_of(masks):
    """Lane masks [wave] as booleans [wave, lane]."""
    as_bytes = np.ascontiguousarray(masks, np.uint64).reshape(-1, 1).view(np.uint8)
    return np.unpackbits(as_bytes, axis=1, bitorder="little").view(bool)


def mask_of(lanes):
    """Booleans [wave, lane] as lane masks [wave]."""
    return np.packbits(lanes, axis=-1, bitorder="little").view(np.uint64)[..., 0]


@functools.cache
def _record_type(vgprs, accs, lds_size, memory_size):
    scalars = [("sgpr", "u4", (128,)), ("scc", "u4"), ("mode", "u4")]
    vectors = [("vgpr", "u4", (vgprs, LANES)), ("acc", "u4", (accs, LANES))]
    return np.dtype([*scalars, *vectors, ("lds", "u1", (lds_size,)), ("memory", "u1", (memory_size,))])


def _field(name):
    return property(
        lambda self: self.records[name], lambda self, value: self.records[name].__setitem__(..., value)
    )


def _pair(index):
    return property(lambda self: self.pair(index), lambda self, value: self.set_pair(index, value))


class Waves:
    """Independent waves, each with its own LDS and its own bytes behind the mappings, all random at first.

    The first index of every array is the wave. Only the first `vgprs` and `accs` registers may be written.
    `memory` holds the mappings' bytes, one after the other. Waves of 32 lanes have arrays of 64 too.
    """

    sgpr, scc, mode, vgpr, acc, lds, memory = map(
        _field, ("sgpr", "scc", "mode", "vgpr", "acc", "lds", "memory")
    )
    exec, vcc = _pair(EXEC), _pair(VCC)

    def __init__(self, count=1, vgprs=0, accs=0, lds_size=0, mappings=(), seed=0, architecture=CDNA):
        assert lds_size % 64 == 0
        self.mappings, self.architecture = tuple(mappings), architecture
        record = _record_type(vgprs, accs, lds_size, sum(mapping.size for mapping in self.mappings))
        self._set_words(
            np.random.default_rng(seed).bit_generator.random_raw(count * record.itemsize // 8), record
        )
        self.outcome = None
        self.scc &= 1
        self.sgpr[:, M0 + 1] = 0  # No register has this number.
        self.exec = ALL_LANES
        self.mode = mode()

    def _set_words(self, words, record):
        self.words = words
        self.records = words.view(record)

    def __len__(self):
        return len(self.records)

    def copy(self):
        twin = object.__new__(Waves)
        twin.mappings, twin.architecture, twin.outcome = self.mappings, self.architecture, None
        twin._set_words(self.words.copy(), self.records.dtype)
        return twin

    @property
    def storage(self):
        """LDS and then memory, as one array [wave, byte]."""
        return self.words.view(np.uint8).reshape(len(self), -1)[:, self.records.dtype.fields["lds"][1] :]

    def pair(self, index):
        """A pair of scalar registers, as [wave]."""
        return np.ascontiguousarray(self.sgpr[:, index : index + 2]).view(np.uint64)[:, 0].copy()

    def set_pair(self, index, value):
        self.sgpr[:, index : index + 2] = np.array(value, np.uint64).reshape(-1, 1).view(np.uint32)

    def mask(self, index):
        """A lane mask in scalar registers, as booleans [wave, lane]."""
        return lanes_of(self.pair(index) & 2**self.architecture.lanes - 1)

    def set_mask(self, index, lanes):
        count = self.architecture.mask_dwords
        self.sgpr[:, index : index + count] = mask_of(lanes)[:, None].view(np.uint32)[:, :count]

    @property
    def active(self):
        return self.mask(EXEC)

    def read64(self, index):
        return self.vgpr[:, index] | self.vgpr[:, index + 1].astype(np.uint64) << np.uint64(32)

    def write(self, index, values, dwords=1, where=None):
        """Writes integers [wave, lane] to one or two VGPRs in the active lanes, or in the lanes `where`."""
        where = self.active if where is None else where
        values = np.asarray(values)
        for part in range(dwords):
            np.copyto(self.vgpr[:, index + part], values >> 32 if part else values, "unsafe", where)


def _describe(before, wave, field, position):
    file, words = ("v", before.vgpr[wave, :, position[1]]) if field == "vgpr" else ("s", before.sgpr[wave])
    registers = " ".join(f"{word:08x}" for word in words[:12])
    return f"\n  before: MODE {before.mode[wave]:#x}, {file}0... {registers}, EXEC {before.exec[wave]:#x}"


def assert_same(actual, expected, before, context):
    """Fails with the first few places where two states differ."""
    if np.array_equal(actual.words, expected.words):
        return
    lines = [str(context)]
    for field in actual.records.dtype.names:
        got, wanted = actual.records[field], expected.records[field]
        places = np.argwhere(got != wanted).tolist()
        for wave, *position in places[:3]:
            at = (wave, *position)
            lines.append(
                f"wave {wave}, {field}{position}: {got[at]:#x}, expected {wanted[at]:#x} (1 of {len(places)})"
                + _describe(before, wave, field, position)
            )
    raise AssertionError("\n".join(lines))


def _job(code, target, before, budget, runs):
    assert ARCHITECTURES[target].lanes == before.architecture.lanes
    return _Job(
        code=code,
        code_address=CODE,
        rdna_scratch=SCRATCH,
        budget=budget,
        mappings=tuple(before.mappings),
        code_size=len(code),
        target=_target_number(target),
        lanes=before.architecture.lanes,
        runs=runs,
        waves=len(before),
        vgprs=before.vgpr.shape[1],
        accs=before.acc.shape[1],
        lds_size=before.lds.shape[1],
        mapping_count=len(before.mappings),
        shared_aperture=SHARED_APERTURE,
        private_aperture=PRIVATE_APERTURE,
        hw_id=HW_ID,
        xcc_id=XCC_ID,
        shader_clock_mhz=SHADER_CLOCK_MHZ,
    )


def _run_job(job, before, backend):
    after = before.copy()
    after.outcome = np.zeros(len(before), _OUTCOME)
    _runner().runner_select_backend(backend.encode())
    stray = _runner().runner_run(ctypes.byref(job), after.words.ctypes.data, after.outcome.ctypes.data)
    return after, stray


def run_code(code, target, before, backend, budget):
    """Runs any bytes on one back end, with no check of what they do."""
    return _run_job(_job(code, target, before, budget, runs=1), before, backend)[0]


def assert_same_when_compiled(code, target, before, backend, context, budget=1 << 20):
    """The JIT must stop each wave as the interpreter does, and leave the same bits in those that end."""
    expected = run_code(code, target, before, backend, budget)
    with compiling():
        actual = run_code(code, target, before, backend, budget)
    assert not actual.outcome["interpreted"].any(), context
    assert np.array_equal(actual.outcome["stop"], expected.outcome["stop"]), context
    # Compiled code keeps only the registers that the program may still read.
    unfinished = expected.outcome["stop"] != Stop.END
    actual.records[unfinished] = expected.records[unfinished]
    assert_same(actual, expected, before, f"{context} (compiled, {target}, {backend})")


def _run_compiled_too(program, target, before):
    """Under one MODE, since each is compiled apart. A program that reads a clock cannot be compared."""
    code, backend, waves = program.code(target), backends_to_compile.pop(), before.copy()
    waves.mode = before.mode[zlib.crc32(code) % len(before)]
    first, second = (run_code(code, target, waves, backend, 1 << 20) for _ in range(2))
    indexes_registers = "gpr_idx" in program.text or (waves.mode[0] & GPR_INDEX)  # The JIT leaves that alone.
    if np.array_equal(first.words, second.words) and not indexes_registers:
        assert_same_when_compiled(code, target, waves, backend, program)


def run_each(program, before, stop=Stop.END, budget=1 << 20, runs=1, targets=None):
    """Yields a description and the resulting state for each of the program's targets on each back end.

    A wave is resumed until it has had `runs` runs. Its last must end with `stop`, unless that is None.
    """
    assert program.targets, f"llvm-mc refuses {program.errors}"
    for target in targets or program.targets:
        job = _job(program.code(target), target, before, budget, runs)
        ops = (ctypes.c_uint32 * (job.code_size // 4))()
        count = _runner().runner_list_ops(ctypes.byref(job), ops)
        executed.update((op_name(op), _generation(target)) for op in ops[:count])
        if backends_to_compile and stop == Stop.END and runs == 1:
            _run_compiled_too(program, target, before)
        for backend in host_backends():
            after, stray = _run_job(job, before, backend)
            context = f"{program} ({target}, {backend})"
            assert stray < 0, f"{context} wrote vector register {stray}"
            stops = set(after.outcome["stop"].tolist())
            assert stop is None or stops == {stop}, f"{context} stopped with {[Stop(s).name for s in stops]}"
            yield context, after


def run(program, before, **options):
    """The state after the program, with its `outcome`. All targets and back ends must give the same bits."""
    results = run_each(program, before, **options)
    first_context, first = next(results)
    for context, after in results:
        assert_same(after, first, before, f"{context} differs from {first_context}")
        assert after.outcome.tobytes() == first.outcome.tobytes(), (
            f"{context}: {after.outcome} != {first.outcome}"
        )
    return first


def check(program, before, expected, **options):
    """Runs the program, after which all registers and memory must be as in `expected`."""
    after = run(program, before, **options)
    assert_same(after, expected, before, program)
    return after
