"""Runs a kernel's workgroups through group_runner.c, and holds lockstep code against the interpreter."""

import ctypes
import functools
import math
import os
from pathlib import Path

import numpy as np
from assembler import ARCHITECTURES, processor
from harness import BUILD
from machine import CODE

USER_SGPRS, LDS_SIZE, MEMORY_SIZE = 16, 8192, 1 << 20
MEMORY = 0x7F01_0000_0000 - MEMORY_SIZE // 8  # The high half of an address changes within it.

_OUTCOME = np.dtype([(name, "u8") for name in ("executed", "in_lockstep", "has_faulted")])
_WORDS = "code_size lanes work_items groups compiles failure_cost"


class _Job(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_char_p) for name in ("target", "backend", "code", "work_item_ids")),
        *((name, ctypes.c_uint64) for name in ("code_address", "memory_address")),
        *((name, ctypes.c_uint32) for name in _WORDS.split()),
    )


@functools.cache
def _runner():
    path = Path(os.environ.get("WAVE_RUNNER_BUILD", BUILD)) / "lib" / "libgroup_runner.so"
    assert path.exists(), f"{path} is missing: run `make test-build`"
    library = ctypes.CDLL(str(path))
    library.runner_run_groups.argtypes = (ctypes.c_void_p,) * 4
    return library


def run(program, target, backend, shape, sgprs, memory, *, compiles, failure_cost=0):
    """Each row of `sgprs` is a workgroup, with a copy of `memory`. Returns those copies, and the outcomes."""
    code, item = program.code(target), np.arange(1024)
    assert code, program.errors
    ids = item % shape[0] | item // shape[0] % shape[1] << 10 | item // (shape[0] * shape[1]) << 20
    names = (processor(target).encode(), backend.encode())
    sizes = (len(code), ARCHITECTURES[target].lanes, math.prod(shape), len(sgprs))
    job = _Job(*names, code, ids.astype(np.uint32).tobytes(), CODE, MEMORY, *sizes, compiles, failure_cost)
    sgprs = np.ascontiguousarray(sgprs, np.uint32)
    memories, outcomes = np.tile(memory, (len(sgprs), 1)), np.zeros(len(sgprs), _OUTCOME)
    _runner().runner_run_groups(
        ctypes.byref(job), sgprs.ctypes.data, memories.ctypes.data, outcomes.ctypes.data
    )
    return memories, outcomes


def compare(program, target, backend, shape, sgprs, memory, failure_cost=0):
    """Returns the outcomes of the compiled run, which must leave what the interpreter leaves."""
    arguments = (program, target, backend, shape, sgprs, memory)
    expected, reference = run(*arguments, compiles=False)
    actual, outcomes = run(*arguments, compiles=True, failure_cost=failure_cost)
    context = f"{target}, {backend}, {shape}:\n{program.text}\n"
    assert outcomes["has_faulted"].tolist() == reference["has_faulted"].tolist(), context
    for group in np.flatnonzero(reference["has_faulted"] == 0):
        places = np.flatnonzero(actual[group].view(np.uint32) != expected[group].view(np.uint32)) * 4
        assert not len(places), f"{context}group {group} with {sgprs[group]} differs at {places[:8]}"
        assert outcomes["executed"][group] == reference["executed"][group], f"{context}group {group}"
    return outcomes
