"""A seeded sample of the inputs of PyTorch's own operator tests (OpInfo), on the GPU against the CPU."""

import copy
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
NOT_BUILT = re.compile(
    "not built|not implemented for|requires compiling PyTorch with|Could not run|missing kernel for cuda"
)

# Operators whose results cannot be held against the CPU's, each with its reason.
INCOMPARABLE = {
    r"(new_)?empty|resize": "its result is uninitialised memory",
    r"rand|normal|log_normal|uniform|bernoulli|multinomial|cauchy|exponential|geometric|.*dropout|.*rrelu"
    r"|.*fractional_max|.*_lowrank|.*multi_head_attention": "the GPU has its own random numbers",
    r"nonzero_static": "PyTorch tests it only on the CPU, and on a GPU divides by an empty input's size",
    r"to$": "its samples name devices, and are made in FP64 on the GPU",
    r"tensor_split": "one of its tensors must stay on the CPU",
    r"linalg.lstsq": "its samples name LAPACK drivers that only the CPU has",
}

# Their later results are statistics for the backward pass, whose types and shapes each device chooses.
ONLY_FIRST_RESULT = re.compile(r"_?native_(layer|batch)_norm|_batch_norm_with_update")

# They return values and their indices. Among equal values, each device has its own order.
WITH_TIES = re.compile(r"(sort|topk|mode|kthvalue|(nan)?median|(max|min)\.reduction_with_dim)$")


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


def in_fp64(value):
    if isinstance(value, torch.Tensor):
        return value.double() if value.is_floating_point() else value.clone()
    return torch.float64 if isinstance(value, torch.dtype) and value.is_floating_point else value


def on_cpu(value):
    """An operator may change its inputs."""
    return (
        copy.deepcopy(value) if isinstance(value, torch.Tensor) and value.layout == torch.strided else value
    )


def agree(actual, expected):
    try:
        assert_close(actual, expected, equal_nan=True)
    except AssertionError:
        return False
    return True


def is_as_accurate(actual, expected, exact):
    """The GPU may be 4 times as far from the FP64 result as the CPU, or 4 roundings of the largest value."""
    if not (isinstance(actual, torch.Tensor) and actual.is_floating_point()):
        return False
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return False
    finite = expected.isfinite()
    if not agree(actual[~finite], expected[~finite]):
        return False
    gpu_error, cpu_error = ((values - exact)[finite].abs().max() for values in (actual, expected))
    return gpu_error <= 4 * max(cpu_error, torch.finfo(actual.dtype).eps * exact[finite].abs().max())


def points_at_its_values(sample, values, indices):
    for dimension in range(sample.input.ndim):
        try:
            shaped = indices if indices.ndim == sample.input.ndim else indices.unsqueeze(dimension)
            if agree(sample.input.gather(dimension, shaped).view_as(values), values):
                return True
        except RuntimeError:  # It is not the dimension that was sorted or reduced.
            pass
    return False


def compare(op, sample, actual):
    """Returns why the results differ from the CPU's, and fails if nothing explains that."""
    expected = call(op, sample, on_cpu)
    if agree(actual, expected):
        return "same"
    if WITH_TIES.match(op.full_name) and agree(actual[0], expected[0]):
        assert points_at_its_values(sample, *actual)
        return "ties"
    if ONLY_FIRST_RESULT.match(op.full_name):
        actual, expected = actual[:1], expected[:1]
        if agree(actual, expected):
            return "statistics"
    for results in zip(actual, expected, call(op, sample, in_fp64), strict=False):
        if not is_as_accurate(*results):
            assert_close(*results[:2], equal_nan=True)
    assert len(actual) == len(expected)
    return "rounding"


@pytest.mark.parametrize(("op", "dtype"), list(cases()))
def test_operator(op, dtype, record_property):
    for pattern, reason in INCOMPARABLE.items():
        if re.match(pattern, op.full_name):
            pytest.skip(reason)
    torch.manual_seed(0)
    samples = [sample for sample in op.sample_inputs("cpu", dtype) if not sample.kwargs.get("dropout_p")]
    verdicts = []
    for sample in random.Random(case_name(op, dtype)).sample(samples, min(SAMPLES, len(samples))):
        try:
            actual = call(op, sample, on_gpu)
        except RuntimeError as error:
            if not NOT_BUILT.search(str(error)):
                raise
        else:
            verdicts.append(compare(op, sample, actual))
    if not verdicts:
        pytest.skip("this build of PyTorch leaves it out")
    record_property("verdicts", " ".join(verdicts))
