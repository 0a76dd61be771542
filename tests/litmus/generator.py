"""Generates litmus tests in HIP, and judges them by the language's rules alone.

A program is one kernel. Where its threads run, and in which kind of memory, is chosen when it is launched.
"""

from dataclasses import dataclass
from itertools import product

SCOPES = ("workgroup", "agent", "system")

# The narrowest scope that includes all threads.
PLACEMENTS = {
    "waves": "workgroup",
    "one_xcd": "agent",
    "xcds": "agent",
    "streams": "agent",
    "gpus": "system",
    "ranks": "system",
}

# The last two are the second GPU's. All threads run on the first, but for the last thread of gpus and ranks.
MEMORIES = ("coarse", "fine", "uncached", "host", "peer_coarse", "peer_fine")


@dataclass(frozen=True)
class Order:
    """The memory orders of a flag's store and load, and of the fences before the one and after the other."""

    store: str = "RELAXED"
    load: str = "RELAXED"
    fence_before: str | None = None
    fence_after: str | None = None

    @property
    def releases(self):
        return self.store != "RELAXED" or self.fence_before is not None

    @property
    def acquires(self):
        return self.load != "RELAXED" or self.fence_after is not None

    @property
    def is_sequential(self):
        return "SEQ_CST" in (self.store, self.fence_before)


ORDERS = {
    "relaxed": Order(),
    "release_only": Order(store="RELEASE"),
    "acquire_only": Order(load="ACQUIRE"),
    "release_acquire": Order(store="RELEASE", load="ACQUIRE"),
    "fences": Order(fence_before="RELEASE", fence_after="ACQUIRE"),
    "seq_cst": Order(store="SEQ_CST", load="SEQ_CST"),
    "seq_cst_fences": Order(fence_before="SEQ_CST", fence_after="SEQ_CST"),
}


@dataclass(frozen=True)
class Verdict:
    fault: str | None = None
    # Whether the fault is a data race. A program of relaxed atomics can count on too much, and yet have none.
    races: bool = False


@dataclass(frozen=True)
class Program:
    shape: str
    order: str
    scope: str
    data: str

    @property
    def name(self):
        return f"{self.shape}_{self.order}_{self.scope}_{self.data}"

    def verdict(self, placement, memory):
        order, needed = ORDERS[self.order], PLACEMENTS[placement]
        if SCOPES.index(self.scope) < SCOPES.index(needed):
            return Verdict("scope", races=True)
        if not (order.is_sequential if self.shape == "sb" else order.releases and order.acquires):
            return Verdict("order", races=self.data == "plain" or is_incoherent(placement, memory))
        if is_incoherent(placement, memory):
            return Verdict("memory", races=True)
        return Verdict()

    def fence(self, order):
        scope = "" if self.scope == "system" else self.scope
        return [f'__builtin_amdgcn_fence(__ATOMIC_{order}, "{scope}");'] if order else []

    def atomic(self, operation, word, *operands, order="RELAXED"):
        arguments = [f"&words->{word}", *operands, f"__ATOMIC_{order}"]
        return f"__hip_atomic_{operation}({', '.join(arguments)}, __HIP_MEMORY_SCOPE_{self.scope.upper()})"

    def write_data(self):
        return ["words->data = 1;" if self.data == "plain" else self.atomic("store", "data", "1") + ";"]

    def check_data(self):
        value = "words->data" if self.data == "plain" else self.atomic("load", "data")
        return [f"outcome = {value} == 1 ? FRESH : STALE;"]

    def publish(self, flag):
        order = ORDERS[self.order]
        operation = "fetch_add" if self.shape == "rmw" else "store"
        return [*self.fence(order.fence_before), self.atomic(operation, flag, "1", order=order.store) + ";"]

    def after(self, flag, writer, then, order=None):
        """Polls `flag`, and does `then` if it is seen."""
        order = order or ORDERS[self.order]
        if self.shape == "rmw":
            poll = self.atomic("fetch_or", flag, "2", order=order.load) + " & 1"
        else:
            poll = self.atomic("load", flag, order=order.load)
        return [
            "outcome = UNSEEN;",
            f"for (Patience patience(control, place, {writer}); patience.lasts();) {{",
            f"    if ({poll}) {{",
            *indented(["outcome = FRESH;", *self.fence(order.fence_after), *then, "break;"], 2),
            "    }",
            "}",
        ]

    def enter_alone(self, own, other):
        """One side of Dekker's lock. With plain data, whoever gets the lock writes the data."""
        order = ORDERS[self.order]
        return [
            self.atomic("store", own, "1", order=order.store) + ";",
            *self.fence("ACQ_REL" if order.fence_before == "RELEASE" else order.fence_before),
            f"outcome = {self.atomic('load', other, order=order.load)} ? FRESH : STALE;",
            *(["if (outcome == STALE)", "    words->data = 1 + thread;"] if self.data == "plain" else []),
        ]

    def threads(self):
        """The statements of each thread."""
        if self.shape == "sb":
            return [self.enter_alone("flag", "other_flag"), self.enter_alone("other_flag", "flag")]
        sender = self.write_data() + self.publish("flag")
        if self.shape != "wrc":
            return [sender, self.after("flag", 0, self.check_data())]
        passes_on, receiver = self.publish("other_flag"), self.after("other_flag", 1, self.check_data())
        if self.data == "plain":  # The second thread may not poll plain data, so it is told by a flag.
            return [sender, self.after("flag", 0, passes_on), receiver]
        return [self.write_data(), self.after("data", 0, passes_on, Order()), receiver]

    def kernel(self):
        body = [
            "int thread = begin(words, control, place);",
            "if (thread < 0)",
            "    return;",
            "Outcome outcome = FRESH;",
        ]
        for number, statements in enumerate(self.threads()):
            body += [f"if (thread == {number}) {{", *indented(statements), "}"]
        body.append("end(control, place, thread, outcome);")
        head = f'extern "C" __global__ void {self.name}(Words *words, Control *control, Place place)'
        return "\n".join([head, "{", *indented(body), "}", ""])


# Message passing, the same through read-modify-writes, store buffering, and write-to-read causality.
SHAPES = ("mp", "rmw", "sb", "wrc")
PROGRAMS = [Program(*choice) for choice in product(SHAPES, ORDERS, SCOPES, ("plain", "atomic"))]


def is_incoherent(placement, memory):
    """HIP keeps coarse-grained memory coherent between devices only where kernels start and end."""
    return PLACEMENTS[placement] == "system" and memory.endswith("coarse")


def indented(lines, depth=1):
    return ["    " * depth + line for line in lines]


def source(programs):
    """Every access has a line of its own, since findings at the same lines are counted as one."""
    rows = [f'{{"{p.name}", {p.name}, {len(p.threads())}, {2 if p.shape == "sb" else 1}}},' for p in programs]
    main = ["return run_litmus(argc, argv, {", *indented(rows), "});"]
    kernels = [program.kernel() for program in programs]
    return "\n".join(
        [
            '#include "runner.h"',
            "",
            *kernels,
            "int main(int argc, char **argv)",
            "{",
            *indented(main),
            "}",
            "",
        ]
    )
