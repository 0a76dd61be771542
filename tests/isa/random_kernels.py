"""Random kernels made of what lockstep code reasons about: index arithmetic, tests of bounds, branches,
loops and accesses. They have no races, and they store all that they compute.

s[0:1] is the memory, s2 a small count, s3 to s11 are numbers of any size, and s12 to s15 small ones.
"""

import numpy as np
from assembler import ARCHITECTURES
from workgroups import LDS_SIZE, MEMORY, MEMORY_SIZE, USER_SGPRS

INPUT_SIZE = MEMORY_SIZE // 4  # What kernels read. They write above it.
ROW_SIZE = 1024 * 16  # Of what one store may write.
X, Y, ITEM, ADDRESS = "v1", "v2", "v3", 4  # The last is a pair.
VALUES = range(6, 14)
SCALARS = range(16, 20)

TWO_SOURCES = """v_add_u32 v_sub_u32 v_subrev_u32 v_mul_lo_u32 v_mul_u32_u24 v_mul_i32_i24
    v_mul_hi_u32 v_and_b32 v_or_b32 v_xor_b32 v_min_i32 v_max_i32 v_min_u32 v_max_u32 v_add_f32"""
THREE_SOURCES = "v_add3_u32 v_xad_u32 v_and_or_b32 v_or3_b32 v_mad_u32_u24 v_mad_i32_i24"
SCALAR_OPERATIONS = """s_add_u32 s_add_i32 s_sub_i32 s_mul_i32 s_and_b32 s_or_b32 s_lshl_b32
    s_lshr_b32 s_ashr_i32 s_addc_u32 s_cselect_b32"""
LOADS = {
    "ubyte": 1,
    "sbyte": 1,
    "ushort": 2,
    "sshort": 2,
    "dword": 4,
    "dwordx2": 8,
    "dwordx3": 12,
    "dwordx4": 16,
}
STORES = {"byte": 1, "short": 2, "dword": 4, "dwordx2": 8, "dwordx3": 12, "dwordx4": 16}
IN_LDS = {"u8": 1, "i16": 2, "b32": 4, "b64": 8, "b128": 16}


def random_sgprs(groups, rng):
    """The first rows are tame, as most of a grid is. Later ones are near to where numbers wrap."""
    sample = rng.choice([0, 1, 3, 4, 64, 256, 1024, 4096, 1 << 20, 1_000_003], USER_SGPRS)
    sgprs = np.tile(sample, (groups, 1))
    for number, row in enumerate(sgprs[1:], 1):
        for index in rng.integers(3, 12, 1 + number % 3):
            edge = rng.choice([0, 1 << 23, 1 << 24, 1 << 31]) + rng.integers(-300, 300)
            row[index] = row[index] + 1024 * rng.integers(4) if number < groups // 2 else edge
    sgprs[:, :2] = MEMORY & 0xFFFFFFFF, MEMORY >> 32
    sgprs[:, 2] = rng.integers(1, 5, groups)
    sgprs[:, 12:] = np.where(
        rng.random((groups, 4)) < 0.8, rng.choice([0, 1, 2, 4, 64], 4), rng.integers(0, 64, (groups, 4))
    )
    return (sgprs & 0xFFFFFFFF).astype(np.uint32)


class Kernel:
    def __init__(self, target, shape, rng):
        self.target, self.rng, self.lines = target, rng, []
        self.lanes = ARCHITECTURES[target].lanes
        self.labels = self.rows = self.depth = 0
        self.add(f"v_and_b32 {X}, 0x3ff, v0", f"v_bfe_u32 {Y}, v0, 10, 10", "v_lshrrev_b32 v6, 20, v0")
        self.add(
            f"v_mul_u32_u24 v6, {shape[1]}, v6", f"v_add_u32 v6, v6, {Y}", f"v_mul_u32_u24 v6, {shape[0]}, v6"
        )
        self.add(f"v_add_u32 {ITEM}, v6, {X}", *(f"s_mov_b32 s{n}, s{n - 12}" for n in SCALARS))
        self.add("s_cmp_lt_u32 s3, s4", "v_mov_b32 v4, 0", "v_mov_b32 v5, 0")
        for value in VALUES:
            self.index(f"v{value}")

    def add(self, *lines):
        self.lines += lines

    def pick(self, choices):
        choices = choices.split() if isinstance(choices, str) else list(choices)
        return choices[self.rng.integers(len(choices))]

    def masked(self, *lines):
        """Lines in which MASK, VCC and EXEC stand for what the size of the wave calls for."""
        wide = self.lanes == 64
        names = {
            "MASK": "b64" if wide else "b32",
            "VCC": "vcc" if wide else "vcc_lo",
            "EXEC": "exec" if wide else "exec_lo",
        }
        for line in lines:
            for name, spelling in names.items():
                line = line.replace(name, spelling)
            self.add(line)

    def value(self):
        return f"v{self.pick(VALUES)}"

    def pair(self):
        first = self.pick(VALUES[::2])
        return f"v[{first}:{first + 1}]"

    def scalar(self):
        return f"s{self.pick([*range(3, 16), *SCALARS])}"

    def vector(self):
        return self.pick([self.value(), self.value(), X, Y, ITEM])

    def any_source(self):
        return self.pick(
            [self.vector(), self.scalar(), self.scalar(), self.pick([-16, -1, 1, 3, 7, 15, 31, 32, 63, 64])]
        )

    def count(self):
        return self.pick([0, 1, 2, 2, 3, 4, 5, 6, 8, 16, 31, "s12"])

    def index(self, result=None):
        result, coordinate = result or self.value(), self.pick([X, Y, ITEM])
        self.add(f"v_lshl_add_u32 {result}, {coordinate}, {self.pick([0, 0, 2])}, {self.scalar()}")

    def arithmetic(self):
        result, first, second = self.value(), self.any_source(), self.vector()
        forms = [
            *[f"{self.pick(TWO_SOURCES)} {result}, {first}, {second}"] * 5,
            *[f"{self.pick(THREE_SOURCES)} {result}, {first}, {second}, {self.vector()}"] * 2,
            f"{self.pick('v_lshlrev_b32 v_lshrrev_b32 v_ashrrev_i32')} {result}, {self.count()}, {second}",
            f"{self.pick('v_lshl_add_u32 v_lshl_or_b32')} {result}, {first}, "
            f"{self.pick([1, 4, 8, 10])}, {second}",
            f"v_add_lshl_u32 {result}, {first}, {second}, 2",
            f"v_bfe_u32 {result}, {second}, {self.count()}, {self.pick([1, 4, 10])}",
            f"v_mov_b32 {result}, {first}",
            f"v_mbcnt_lo_u32_b32 {result}, -1, {self.pick([0, second])}",
            f"v_add_u32_dpp {result}, {second}, {self.vector()} row_shr:1 row_mask:0xf bank_mask:0xf",
            f"ds_bpermute_b32 {result}, {second}, {self.vector()}",
        ]
        self.add(self.pick(forms))

    def wide_arithmetic(self):
        low = self.pick(VALUES[::2])
        pair = f"v[{low}:{low + 1}]"
        self.add(
            self.pick(
                [f"v_ashrrev_i32 v{low + 1}, 31, v{low}", f"v_mov_b32 v{low + 1}, {self.pick([0, 's5'])}"]
            )
        )
        forms = [
            [f"v_lshlrev_b64 {self.pair()}, {self.pick([0, 2, 12, 31, 33])}, {pair}"],
            [
                f"{self.pick('v_mad_u64_u32 v_mad_i64_i32')} v[4:5], VCC, "
                f"{self.vector()}, {self.scalar()}, {pair}",
                f"v_mov_b32 v{low}, v4",
                f"v_mov_b32 v{low + 1}, v5",
            ],
            [
                f"v_add_co_u32 v{low}, VCC, {self.scalar()}, v{low}",
                f"v_addc_co_u32 v{low + 1}, VCC, 1, v{low + 1}, VCC",
            ],
            [
                f"v_cmp_{self.pick('lt ge')}_{self.pick('i64 u64')} VCC, s[4:5], {pair}",
                f"v_cndmask_b32 {self.value()}, 7, {self.vector()}, VCC",
            ],
        ]
        if self.target == "gfx950":
            forms += [[f"v_lshl_add_u64 {self.pair()}, {pair}, {self.pick([0, 2, 4, 5])}, s[6:7]"]] * 2
        self.masked(*self.pick(forms))

    def scalar_arithmetic(self):
        result = f"s{self.pick(SCALARS)}"
        self.add(
            self.pick(
                [
                    f"v_readfirstlane_b32 {result}, {self.vector()}",
                    f"v_readlane_b32 {result}, {ITEM}, 3",
                    "s_nop 0",
                ]
            )
        )
        self.add(
            f"{self.pick(SCALAR_OPERATIONS)} s{self.pick(SCALARS)}, {result}, "
            f"{self.pick([self.scalar(), 2, 6])}"
        )

    def compare(self):
        bound = self.pick([self.scalar(), self.scalar(), 5, 32, 64, "0x80", self.vector()])
        self.masked(
            f"v_cmp_{self.pick('lt le gt ge ne')}_{self.pick('i32 u32')} VCC, {bound}, {self.vector()}"
        )

    def select(self):
        self.compare()
        self.masked(f"v_cndmask_b32 {self.value()}, {self.vector()}, {self.vector()}, VCC")

    def registers(self, size):
        dwords = -(-size // 4)
        first = self.pick(range(VALUES[0], VALUES[-1] + 2 - dwords, 2))
        return f"v{first}" if dwords == 1 else f"v[{first}:{first + dwords - 1}]"

    def offsets(self, size):
        """Leaves in v4 a tile's offsets, below 128 KiB."""
        stride = self.pick([size, size, size, 0, 4, 3, 6, 22, 60, "s13"])
        self.add(f"v_lshrrev_b32 v4, {self.pick([0, 0, 1, 3])}, {X}", f"v_mul_u32_u24 v4, {stride}, v4")
        self.add(
            f"v_mad_u32_u24 v4, {Y}, {self.pick([0, 64, 's14'])}, v4",
            f"v_lshl_add_u32 v4, s15, {self.pick([2, 10])}, v4",
        )
        if self.rng.random() < 0.2:
            self.add(f"v_and_b32 v4, 0x1ff0, {self.value()}")

    def load(self):
        name = self.pick(LOADS)
        data, offset = self.registers(LOADS[name]), self.pick([0, 0, 2, 1000])
        self.offsets(LOADS[name])
        paired = ["v_mov_b32 v5, s1", "v_add_co_u32 v4, VCC, s0, v4", "v_addc_co_u32 v5, VCC, 0, v5, VCC"]
        flags = "0x31016000" if ARCHITECTURES[self.target].rdna else "0x27000"
        resource = [
            "s_mov_b64 s[20:21], s[0:1]",
            f"s_mov_b32 s22, {self.pick([1 << 17, 1 << 17, 3000])}",
            f"s_mov_b32 s23, {flags}",
        ]
        forms = [
            [f"global_load_{name} {data}, v4, s[0:1] offset:{offset}"],
            [*paired, f"{self.pick(['global', 'flat'])}_load_{name} {data}, v[4:5], off offset:{offset}"],
            [*resource, f"buffer_load_{name} {data}, v4, s[20:23], s14 offen offset:{offset}"],
            [f"s_load_dword s{self.pick(SCALARS)}, s[0:1], s13"],
        ]
        self.masked(
            *(line.replace(", off ", " ") if line.startswith("flat") else line for line in self.pick(forms))
        )

    def store(self, data=None):
        if INPUT_SIZE + (self.rows + 1) * ROW_SIZE > MEMORY_SIZE - (0 if data else 4 * ROW_SIZE):
            return
        name = "dwordx4" if data else self.pick(STORES)
        stride = self.pick([STORES[name], STORES[name], 16])
        self.add(
            f"v_mul_u32_u24 v4, {stride}, {ITEM}", f"v_add_u32 v4, {INPUT_SIZE + self.rows * ROW_SIZE}, v4"
        )
        self.add(f"global_store_{name} v4, {data or self.registers(STORES[name])}, s[0:1]")
        self.rows += 1

    def exchange(self):
        """Through LDS, where some lanes may read past either end."""
        if self.depth:
            return
        self.add(f"v_lshlrev_b32 v4, 3, {ITEM}", f"ds_write_b64 v4, {self.pair()}", "s_barrier")
        self.branch(self.read_lds) if self.rng.random() < 0.5 else self.read_lds()
        self.add("s_barrier")

    def read_lds(self):
        name = self.pick(IN_LDS)
        self.offsets(IN_LDS[name])
        self.add(
            f"v_add_u32 v4, {self.pick([0, 0, -16, -256, LDS_SIZE - 512])}, v4",
            f"ds_read_{name} {self.registers(IN_LDS[name])}, v4",
        )

    def label(self):
        self.labels += 1
        return self.labels

    def body(self, inside=None):
        self.depth += 1
        for _ in range(self.rng.integers(1, 4)):
            (inside or self.statement)()
        self.depth -= 1

    def saved_mask(self):
        first = 24 + 4 * self.depth
        return f"s[{first}:{first + 1}]" if self.lanes == 64 else f"s{first}"

    def branch(self, inside=None):
        saved, middle, end = self.saved_mask(), self.label(), self.label()
        self.compare()
        self.masked(f"s_and_saveexec_MASK {saved}, VCC")
        if self.rng.random() < 0.3:
            self.masked(f"s_xor_MASK {saved}, EXEC, {saved}", f"s_cbranch_execz {middle}f")
            self.body(inside)
            self.masked(
                f"{middle}:", f"s_or_saveexec_MASK {saved}, {saved}", f"s_xor_MASK EXEC, EXEC, {saved}"
            )
        self.add(self.pick([f"s_cbranch_execz {end}f"] * 3 + ["s_nop 0"]))
        self.body(inside)
        self.masked(f"{end}:", f"s_or_MASK EXEC, EXEC, {saved}")

    def scalar_branch(self):
        end = self.label()
        self.add(
            f"s_cmp_{self.pick('lt_u32 gt_i32')} {self.scalar()}, {self.scalar()}", f"s_cbranch_scc1 {end}f"
        )
        self.body()
        self.add(f"{end}:")

    def scalar_loop(self):
        head, counter = self.label(), f"s{26 + 4 * self.depth}"
        self.add(f"s_mov_b32 {counter}, s2", f"{head}:")
        self.body()
        self.add(
            f"s_sub_i32 {counter}, {counter}, 1", f"s_cmp_gt_i32 {counter}, 0", f"s_cbranch_scc1 {head}b"
        )

    def strided_loop(self):
        head, done, counter = self.label(), self.saved_mask(), f"v{14 + self.depth}"
        self.masked(f"v_mov_b32 {counter}, {self.pick([X, ITEM])}", f"s_mov_MASK {done}, 0", f"{head}:")
        self.body()
        self.add(f"v_add_u32 {counter}, {self.pick([256, 1024])}, {counter}")
        self.masked(
            f"v_cmp_le_i32 VCC, {self.pick([384, 1024, 2048])}, {counter}", f"s_or_MASK {done}, VCC, {done}"
        )
        self.masked(
            f"s_andn2_MASK EXEC, EXEC, {done}", f"s_cbranch_execnz {head}b", f"s_or_MASK EXEC, EXEC, {done}"
        )

    def barrier(self):
        self.add("s_nop 0" if self.depth else "s_barrier")

    def end_some_waves(self):
        """After work that only the others need."""
        stay = self.label()
        self.add(f"v_readfirstlane_b32 s40, {ITEM}")
        for _ in range(4):
            self.pick([self.exchange, self.exchange, self.arithmetic, self.store, self.barrier])()
        self.add("s_cmp_lt_u32 s40, 64", f"s_cbranch_scc1 {stay}f", "s_endpgm", f"{stay}:")

    def statement(self):
        plain = (
            [self.index] * 5
            + [self.arithmetic] * 8
            + [self.wide_arithmetic, self.scalar_arithmetic, self.load, self.store] * 2
        )
        nested = [self.branch, self.branch, self.scalar_branch, self.scalar_loop, self.strided_loop] * (
            self.depth < 2
        )
        self.pick([*plain, *nested, self.select, self.exchange, self.barrier, self.barrier])()


def random_kernel(target, shape, statements, rng):
    kernel = Kernel(target, shape, rng)
    for _ in range(statements):
        kernel.statement()
    kernel.barrier()
    if rng.random() < 0.4:
        kernel.end_some_waves()
    for first in VALUES[:: kernel.pick([4, 4, 8])]:
        kernel.store(f"v[{first}:{first + 3}]")
    text = "\n".join(kernel.lines)
    return (
        text.replace("s_barrier", "s_barrier_signal -1\ns_barrier_wait -1")
        if ARCHITECTURES[target].gfx12
        else text
    )
