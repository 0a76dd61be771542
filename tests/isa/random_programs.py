"""Writes seeded random programs in the terms of compiled/random_program.h."""

import random

UNSIGNED, FLOATS = ("u16", "u32", "u64"), ("f16", "f32", "f64")
INTEGERS = ("u8", "i8", "i16", "i32", "i64", *UNSIGNED, "u32", "i32")

# In a pattern, each @ is an operand of the result's type, and each # one of any integer type.
INTEGER_PATTERNS = [
    *(f"@ {operator} @" for operator in "++-*&|^"),
    *(f"{name}(@, @)" for name in ("quotient", "modulo", "high_product")),
    *(f"__builtin_elementwise_{name}(@, @)" for name in ("min", "max", "add_sat", "sub_sat")),
    *(f"{name}(@)" for name in ("leading_zeros", "trailing_zeros")),
    *(f"__builtin_elementwise_{name}(@)" for name in ("popcount", "bitreverse")),
    *("~@", "-@", "@ * @ + @", "shift_left(@, #)", "shift_right(@, #)", "in_pairs(@, @, @, @)"),
    # In 64 bits, clang 22 at -O3 loses these masks when it makes a v_mad_u64_u32.
    "(u32(#) & 0xffffff) * (u32(#) & 0xffffff)",
    *("__builtin_bswap32(#)", "__builtin_rotateleft32(#, #)", "__builtin_rotateright64(#, #)"),
    *("(@ & @) | (@ ^ @)", "@ / 7", "@ % 10"),
]
FLOAT_PATTERNS = [
    *(f"@ {operator} @" for operator in "++--**/"),
    *(f"__builtin_elementwise_{name}(@)" for name in ("abs", "floor", "ceil", "trunc", "roundeven", "round")),
    *("__builtin_elementwise_sqrt(__builtin_elementwise_abs(@))", "__builtin_elementwise_fma(@, @, @)"),
    *("__builtin_elementwise_copysign(@, plain(@))", "-@", "smaller(@, @)", "larger(@, @)"),
    *("scaled(@, #)", "in_pairs(@, @, @, @)"),
]
SIMPLE_STATEMENTS = {"assign": 8, "store": 2, "atomic": 1}
NESTING_STATEMENTS = {"if": 2, "loop": 1, "switch": 0.5, "call": 0.5}
ATOMICS = ("add_u64", "min_u64", "add_u32", "xor_u32", "max_i32", "add_f32")


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.seed, self.functions, self.phase = seed, [], 0

    def variable(self, kind):
        return f"state.{kind}s[{self.random.randrange(4)}]"

    def element(self, depth):
        home = self.random.choice(["tables"] * 3 + ["thread.memory->tables[thread.workgroup][thread.id]"])
        return f"{home}.{self.random.choice(('u8', *UNSIGNED))}s[{self.value('u32', depth)} % TABLE]"

    def leaf(self, kind):
        pick = self.random.choice
        if self.random.random() < 0.8:
            return self.variable(kind if kind in FLOATS else pick(UNSIGNED))
        if kind in FLOATS:
            return pick(["0.5", "1.0", "-2.0", "3.0", "0.1", "1e-5", "1000.0"])
        return pick(
            ["1", "3", "24", "-1", "255", "0x8000", "0x9e3779b97f4a7c15", "thread.id", "thread.workgroup"]
        )

    def conversion(self, kind, depth):
        source = self.random.choice(FLOATS + INTEGERS[:3] if kind in INTEGERS else FLOATS + INTEGERS)
        value = self.value(source, depth)
        if source in INTEGERS:
            return value
        if kind in FLOATS:
            return f"rounded({value})"
        return self.random.choice([f"to_integer<{kind}>({value})", f"as<u{source[1:]}>(plain({value}))"])

    def condition(self, depth):
        kind, relation = (
            self.random.choice(INTEGERS + FLOATS * 2),
            self.random.choice(["<", "<=", ">", "!=", ">="]),
        )
        test = f"{self.value(kind, depth)} {relation} {self.value(kind, depth)}"
        if depth and self.random.random() < 0.2:
            return f"(!({test}) {self.random.choice(['&&', '||'])} {self.condition(depth - 1)})"
        return test

    def value(self, kind, depth):
        chance = self.random.random()
        if depth == 0 or chance < 0.1:
            text = self.leaf(kind)
        elif chance < 0.3:
            text = self.conversion(kind, depth - 1)
        elif chance < 0.38:
            text = (
                f"{self.condition(depth - 1)} ? {self.value(kind, depth - 1)} : {self.value(kind, depth - 1)}"
            )
        elif chance < 0.46 and kind in INTEGERS:
            slot = f"thread.shared->slots[{1 - self.phase % 2}][{self.value('u32', depth - 1)} % THREADS]"
            text = self.random.choice([slot, self.element(depth - 1)])
        else:
            pattern = self.random.choice(FLOAT_PATTERNS if kind in FLOATS else INTEGER_PATTERNS)
            kinds = {"@": lambda: kind, "#": lambda: self.random.choice(INTEGERS)}
            text = "".join(self.value(kinds[c](), depth - 1) if c in kinds else c for c in pattern)
        return f"({kind}({text}))"

    def assignment(self):
        """Integers keep their old value in the sum, so that a wrong one lasts to the end."""
        kind = self.random.choice(UNSIGNED + FLOATS)
        variable = self.variable(kind)
        if kind in UNSIGNED:
            return f"{variable} += {self.value(self.random.choice(INTEGERS), 3)};"
        digest = f"{self.variable('u64')} += as<u{kind[1:]}>({variable});"
        return f"{variable} = plain({self.value(kind, 3)}); {digest}"

    def atomic(self):
        name = self.random.choice(ATOMICS)
        home = self.random.choice(["thread.shared->counters", "thread.memory->of_all"])
        counter = f"&{home}.{name}[{self.value('u32', 1)} % COUNTERS]"
        # Small whole numbers add exactly in any order.
        amount = f"f32({self.value('u32', 1)} % 8)" if name == "add_f32" else self.value(name[4:], 1)
        return f"__atomic_fetch_{name[:3]}({counter}, {amount}, __ATOMIC_RELAXED);"

    def function(self, depth, inlined, last=""):
        body = self.block(depth, 5)
        name = f"part_{self.seed}_{len(self.functions)}"
        header = f"void {name}(State &state, Tables &tables, Thread thread)"
        self.functions.append(f"FUNCTION {'' if inlined else 'NOT_INLINED'} {header}\n{{\n{body}\n{last}\n}}")
        return name

    def statement(self, depth):
        weights = SIMPLE_STATEMENTS | (NESTING_STATEMENTS if depth else {})
        (kind,) = self.random.choices(list(weights), list(weights.values()))
        if kind == "assign":
            return self.assignment()
        if kind == "store":
            return f"{self.element(1)} ^= {self.value('u64', 2)};"
        if kind == "atomic":
            return self.atomic()
        if kind == "if":
            taken, otherwise = self.block(depth - 1), self.block(depth - 1)
            return f"if ({self.condition(1)}) {{\n{taken}\n}} else {{\n{otherwise}\n}}"
        if kind == "loop":
            leave = f"if ({self.condition(0)}) {self.random.choice(['break', 'continue'])};"
            body = f"{self.block(depth - 1)}\n{leave}\n{self.statement(0)}"
            return f"for (u32 n = {self.value('u32', 1)} % 5; n; n--) {{\n{body}\n}}"
        if kind == "switch":
            cases = (f"case {n}: {self.statement(0)} {self.random.choice(['break;', ''])}" for n in range(4))
            return f"switch ({self.value('u32', 1)} % 5) {{\n" + "\n".join(cases) + "\n}"
        first, second = (self.function(0, inlined=False) for _ in range(2))
        return f"({self.condition(0)} ? Phase({first}) : Phase({second}))(state, tables, thread);"

    def block(self, depth, count=2):
        return "\n".join(self.statement(depth) for _ in range(count))

    def program(self):
        phases = []
        for self.phase in range(3):
            publish = f"thread.shared->slots[{self.phase % 2}][thread.id] = {self.value('u32', 1)};"
            phases.append(self.function(2, inlined=self.random.random() < 0.8, last=publish))
        return "\n\n".join([*self.functions, f"PROGRAM(program_{self.seed}, {', '.join(phases)})"])


def source(seeds):
    """C++ with a kernel `program_SEED` for each seed."""
    return "\n\n".join(['#include "random_program.h"', *(Writer(seed).program() for seed in seeds)]) + "\n"
