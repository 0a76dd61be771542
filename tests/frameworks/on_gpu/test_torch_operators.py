"""A seeded sample of the inputs that PyTorch's own operator tests use (OpInfo), on the GPU against the CPU."""

import random
import re
import zlib

import pytest
import torch
from torch.testing import assert_close
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

SAMPLES = 4
DTYPES = torch.float32, torch.bfloat16, torch.int64

# What this build of PyTorch says of an operator, a data type or a library that it leaves out.
NOT_BUILT = re.compile("not built|not implemented for|requires compiling PyTorch with|Could not run")

# Operators whose results cannot be held against the CPU's, each with its reason.
INCOMPARABLE = {
    r"(new_)?empty|resize": "its result is uninitialised memory",
    r"rand|normal$|uniform|bernoulli|multinomial|cauchy|exponential|geometric|.*dropout|.*rrelu|.*fractional_max"
    r"|.*_lowrank": "the GPU has its own random numbers",
}


def case_name(op, dtype):
    return f"{op.full_name}-{str(dtype).removeprefix('torch.')}"


def cases():
    """Each operator in FP32 or the first other type that it takes, and one in three also in another."""
    for op in op_db:
        dtypes = [
            dtype for dtype in DTYPES if op.supports_dtype(dtype, "cuda") and op.supports_dtype(dtype, "cpu")
        ]
        others = [dtype for dtype in dtypes[1:] if zlib.crc32(case_name(op, dtype).encode()) % 3 == 0]
        for dtype in dtypes[:1] + others:
            yield pytest.param(op, dtype, id=case_name(op, dtype))


def on_gpu(value):
    """With the same strides, in a copy of all of its storage."""
    if isinstance(value, str | torch.device) and str(value) == "cpu":
        return "cuda"
    if not isinstance(value, torch.Tensor):
        return value
    if value.layout != torch.strided or not value.numel():
        return value.cuda()
    whole = value.new_empty(0).set_(value.untyped_storage())
    return whole.cuda().as_strided(value.shape, value.stride(), value.storage_offset())


def call(op, sample, convert):
    value, arguments, options = tree_map(convert, (sample.input, sample.args, sample.kwargs))
    return tree_leaves(tree_map_only(torch.Tensor, torch.Tensor.cpu, op(value, *arguments, **options)))


def assert_same(op, sample, actual, expected):
    assert_close(actual, expected, equal_nan=True, check_device=False)


@pytest.mark.parametrize(("op", "dtype"), list(cases()))
def test_operator(op, dtype, record_property):
    for pattern, reason in INCOMPARABLE.items():
        if re.match(pattern, op.full_name):
            pytest.skip(reason)
    samples = list(op.sample_inputs("cpu", dtype))
    samples = random.Random(case_name(op, dtype)).sample(samples, min(SAMPLES, len(samples)))
    for sample in samples:
        try:
            actual = call(op, sample, on_gpu)
        except RuntimeError as error:
            if not NOT_BUILT.search(str(error)):
                raise
            pytest.skip("this build of PyTorch leaves it out")
        assert_same(op, sample, actual, call(op, sample, lambda value: value))
    record_property("samples", len(samples))
