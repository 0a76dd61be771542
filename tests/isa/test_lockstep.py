"""Lockstep code must leave what the interpreter leaves, and count as it counts, whatever assumptions fail."""

import machine
import numpy as np
import pytest
import workgroups
from assembler import Program
from random_kernels import random_kernel, random_sgprs
from values import generator

SHAPES = [(256, 1, 1), (16, 16, 1), (64, 2, 1), (100, 1, 1), (8, 4, 3), (32, 1, 1), (1024, 1, 1)]
TARGETS = ["gfx950", "gfx90a", "gfx1151", "gfx1151w64", "gfx1201"]


def compare_random_kernel(target, backend, seed, failure_cost=0):
    if reason := machine.refusal(backend):
        pytest.skip(reason)
    rng = generator(target, backend, seed)
    shape = SHAPES[seed % len(SHAPES)]
    program = Program(random_kernel(target, shape, int(rng.integers(4, 25)), rng), [target])
    memory = np.frombuffer(rng.bytes(workgroups.MEMORY_SIZE), np.uint8)
    outcomes = workgroups.compare(
        program, target, backend, shape, random_sgprs(16, rng), memory, failure_cost
    )
    assert outcomes["in_lockstep"].any()


@pytest.mark.parametrize("seed", range(12))
def test_a_random_kernel(seed, monkeypatch):
    if seed % 4 == 0:
        monkeypatch.setenv("MORGANA_JIT_CC", "gcc")
    compare_random_kernel(TARGETS[seed % len(TARGETS)], machine.BACKENDS[seed % 3], seed)


@pytest.mark.conformance
@pytest.mark.parametrize("seed", range(100, 130))
@pytest.mark.parametrize("backend", machine.BACKENDS)
@pytest.mark.parametrize("target", TARGETS)
def test_many_random_kernels(target, backend, seed):
    compare_random_kernel(target, backend, seed, failure_cost=(seed % 4 == 0) << 20)
