"""Triton's kernels against numpy, on whichever GPU the run has."""

import hip
import numpy as np
import pytest
import triton
import triton.language as tl
import triton_ops
import triton_without_torch
from hip import DeviceArray, upload
from ml_dtypes import (
    bfloat16,
    finfo,
    float4_e2m1fn,
    float8_e4m3fn,
    float8_e4m3fnuz,
    float8_e5m2,
    float8_e5m2fnuz,
)
from numpy import float16, float32, float64, int8, int32, int64, uint8, uint32
from numpy.testing import assert_allclose, assert_array_equal

TARGET = triton_without_torch.activate()
ALL_FP8 = [float8_e4m3fn, float8_e5m2, float8_e4m3fnuz, float8_e5m2fnuz]
FP8 = ALL_FP8[2:] if TARGET == "gfx942" else ALL_FP8[:2]
MX_FORMATS = {"e2m1": float4_e2m1fn, "e4m3": float8_e4m3fn, "e5m2": float8_e5m2}
# CDNA has matrix instructions of two sizes, and RDNA of one.
INSTRUCTION_SIZES = [16, 32] if TARGET.startswith("gfx9") else [16]


def normal(dtype, *shapes):
    random = np.random.default_rng(1)
    return [random.standard_normal(shape).astype(dtype) for shape in shapes]


def exact(values):
    return values.astype(float64)


def softmax(x):
    weights = np.exp(x - x.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def assert_product(result, a, b):
    """Within what rounding each partial sum can do."""
    bound = a.shape[1] * np.finfo(result.dtype).eps * (abs(a) @ abs(b))
    assert (abs(result - a @ b) <= bound).all()


@pytest.fixture(params=["buffer", "global"])
def addressing(request, monkeypatch):
    """Triton reaches a tensor through buffer instructions, unless it is larger than 2 GiB."""
    if request.param == "global":
        monkeypatch.setattr(DeviceArray, "ptr_range", lambda self: 1 << 32)


@pytest.mark.parametrize("dtype", [float32, float16, bfloat16, float64, int64])
def test_vector_add(dtype, addressing):
    x, y, before = (100 * values for values in normal(float32, 100_003, 100_003, 101_000))
    x, y, before = x.astype(dtype), y.astype(dtype), before.astype(dtype)
    out = triton_ops.add(upload(x), upload(y), upload(before))
    assert_array_equal(out.download(), np.concatenate([x + y, before[x.size :]]))


@pytest.mark.parametrize("width", [7, 781, 4096])
@pytest.mark.parametrize("dtype", [float32, float16, bfloat16])
def test_softmax(dtype, width):
    (x,) = normal(dtype, (37, width))
    result = exact(triton_ops.softmax(upload(x)).download())
    assert_allclose(result, softmax(exact(x)), max(finfo(dtype).eps, 1e-5), finfo(dtype).smallest_subnormal)


@pytest.mark.parametrize("width", [100, 2048])
@pytest.mark.parametrize("dtype", [float32, float16, bfloat16])
def test_layer_norm(dtype, width):
    inputs = normal(dtype, (37, width), width, width)
    x, gain, bias = map(exact, inputs)
    expected = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5) * gain + bias
    result = exact(triton_ops.layer_norm(*map(upload, inputs)).download())
    assert_allclose(result, expected, finfo(dtype).eps, 1e-5)


@triton.jit
def scatter(cells, indices, values, ATOMIC: tl.constexpr):
    at = tl.program_id(0) * 256 + tl.arange(0, 256)
    ATOMIC(cells + tl.load(indices + at), tl.load(values + at))


@pytest.mark.parametrize(
    ("name", "reduction", "dtype"),
    [("add", np.add, dtype) for dtype in (int32, int64, float16, bfloat16, float32, float64)]
    + [("max", np.maximum, dtype) for dtype in (int32, uint32, int64, float32)]
    + [("min", np.minimum, dtype) for dtype in (int32, uint32, float64)]
    + [("and", np.bitwise_and, int32), ("or", np.bitwise_or, int64), ("xor", np.bitwise_xor, uint32)],
)
def test_atomics(name, reduction, dtype, addressing):
    # The sums are small integers, so their order cannot matter even in BF16.
    random = np.random.default_rng(1)
    cells = random.integers(-7, 8, 501).astype(dtype)
    indices = random.integers(0, cells.size, 2048, int32)
    # Lanes that meet have one sign, because Triton 3.9 merges them with v_max_u32 even for a signed maximum.
    values = (random.integers(1, 8, indices.size) * (-1) ** indices).astype(dtype)
    result = upload(cells)
    scatter[(values.size // 256,)](result, upload(indices), upload(values), getattr(tl, f"atomic_{name}"))
    reduction.at(cells, indices, values)
    assert_array_equal(result.download(), cells)


@triton.jit
def add_under_lock(lock, totals, rows):
    column = tl.arange(0, 256)
    while tl.atomic_cas(lock, 0, 1) == 1:
        pass
    tl.store(totals + column, tl.load(totals + column) + tl.load(rows + tl.program_id(0) * 256 + column))
    tl.debug_barrier()
    tl.atomic_xchg(lock, 0)


def test_a_spin_lock_between_programs():
    rows = np.random.default_rng(1).integers(0, 1000, (300, 256), int32)
    totals = upload(np.zeros(256, int32))
    add_under_lock[(len(rows),)](upload(np.zeros(1, int32)), totals, upload(rows))
    assert_array_equal(totals.download(), rows.sum(0))


@pytest.mark.parametrize("size", INSTRUCTION_SIZES)
@pytest.mark.parametrize("dtype", [float16, bfloat16, *FP8, float32])
def test_matmul(dtype, size):
    a, b = normal(dtype, (144, 208), (208, 112))
    result = triton_ops.matmul(upload(a), upload(b), matrix_instr_nonkdim=size)
    assert_product(result.download(), exact(a), exact(b))


@pytest.mark.parametrize(
    "options",
    [{"num_stages": 1}, {"num_stages": 3, "num_warps": 2}, {"tile": 128, "num_warps": 8}, {"depth": 16}],
    ids=str,
)
def test_matmul_schedules(options, addressing):
    a, b = normal(float16, (256, 320), (320, 256))
    assert_product(triton_ops.matmul(upload(a), upload(b), **options).download(), exact(a), exact(b))


@pytest.mark.parametrize("dtype", [float16, float64])
def test_matmul_of_odd_sizes(dtype):
    a, b = normal(dtype, (67, 45), (45, 33))
    result = triton_ops.matmul(upload(a), upload(b), tile=32, depth=16)
    assert_product(result.download(), exact(a), exact(b))


def test_integer_matmul():
    a, b = np.random.default_rng(1).integers(-128, 128, (2, 128, 128), int8)
    assert_array_equal(triton_ops.matmul(upload(a), upload(b)).download(), a.astype(int32) @ b)


def codes_and_scales(random, rows, depth, name):
    """A byte for each element, a scale for every 32 of a row, and the values that they stand for."""
    elements = (2 * random.standard_normal((rows, depth))).astype(MX_FORMATS[name])
    scales = random.integers(124, 131, (rows, depth // 32), uint8)
    return elements.view(uint8), scales, exact(elements) * 2 ** (scales.repeat(32, 1) - 127.0)


def two_to_a_byte(codes):
    return np.ascontiguousarray(codes[:, 0::2] | codes[:, 1::2] << 4)


def microscaled(random, rows, depth, name):
    """An operand of scaled_matmul, and the values that it stands for."""
    codes, scales, values = codes_and_scales(random, rows, depth, name)
    return (upload(two_to_a_byte(codes) if name == "e2m1" else codes), upload(scales), name), values


@pytest.mark.parametrize("size", INSTRUCTION_SIZES)
@pytest.mark.parametrize("formats", ["e2m1 e2m1", "e4m3 e4m3", "e4m3 e2m1", "e2m1 e5m2"])
def test_block_scaled_matmul(formats, size):
    random = np.random.default_rng(1)
    (a, a_values), (b, b_values) = (microscaled(random, 128, 256, name) for name in formats.split())
    result = triton_ops.scaled_matmul(a, b, matrix_instr_nonkdim=size)
    assert_product(result.download(), a_values, b_values.T)


@triton.jit
def product_of_pairs_of_rows(a, a_scales, b, b_scales, c, SIZE: tl.constexpr):
    lines = tl.arange(0, SIZE)
    pairs, blocks = tl.arange(0, SIZE // 2), lines[:, None] * (SIZE // 32) + tl.arange(0, SIZE // 32)[None, :]
    left = tl.load(a + pairs[:, None] + lines[None, :] * (SIZE // 2))
    right = tl.load(b + pairs[None, :] + lines[:, None] * (SIZE // 2))
    left_scales, right_scales = tl.load(a_scales + blocks), tl.load(b_scales + blocks)
    total = tl.dot_scaled(
        left, left_scales, "e2m1", right, right_scales, "e2m1", lhs_k_pack=False, rhs_k_pack=False
    )
    tl.store(c + lines[:, None] * SIZE + lines[None, :], total)


@pytest.mark.skipif(TARGET != "gfx950", reason="only gfx950 has transposing reads of FP4")
@pytest.mark.parametrize("size", INSTRUCTION_SIZES)
def test_fp4_matmul_whose_bytes_hold_two_rows(size):
    random = np.random.default_rng(1)
    (a, a_scales, a_values), (b, b_scales, b_values) = (
        codes_and_scales(random, 128, 128, "e2m1") for _ in range(2)
    )
    operands = [upload(each) for each in (two_to_a_byte(a.T), a_scales, two_to_a_byte(b.T), b_scales)]
    result = DeviceArray((128, 128), float32)
    kernel = product_of_pairs_of_rows[(1,)](*operands, result, 128, matrix_instr_nonkdim=size)
    assert "ds_read_b64_tr_b4" in kernel.asm["amdgcn"]
    assert_product(result.download(), a_values, b_values.T)


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize(("dtype", "length", "width"), [(float16, 256, 64), (bfloat16, 150, 128)])
def test_flash_attention(dtype, length, width, causal):
    inputs = normal(dtype, *3 * [(3, length, width)])
    q, k, v = map(exact, inputs)
    visible = np.tri(length, dtype=bool) | (not causal)
    weights = softmax(np.where(visible, q @ k.swapaxes(1, 2) / width**0.5, -np.inf))
    result = exact(triton_ops.attention(*map(upload, inputs), causal).download())
    # The weights and the result are each rounded to the type once.
    assert (abs(result - weights @ v) <= 1.01 * float(finfo(dtype).eps) * (weights @ abs(v))).all()


@triton.jit
def convert(source, result):
    at = tl.program_id(0) * 256 + tl.arange(0, 256)
    tl.store(result + at, tl.load(source + at).to(result.dtype.element_ty))


def converted(values, dtype):
    result = DeviceArray(values.shape, dtype)
    convert[(values.size // 256,)](upload(values), result)
    return result.download()


@pytest.mark.parametrize("wide", [float16, float32])
@pytest.mark.parametrize("narrow", FP8)
def test_fp8_conversions(narrow, wide):
    codes = np.arange(256, dtype=uint8).view(narrow)
    codes = np.resize(codes[np.isfinite(codes)], 256)
    assert_array_equal(converted(codes, wide), codes.astype(wide))
    halves = np.arange(1 << 16, dtype=np.uint16).view(float16)
    in_range = np.resize(halves[abs(halves) <= float(finfo(narrow).max)], 1 << 16).astype(wide)
    assert_array_equal(exact(converted(in_range, narrow)), exact(in_range.astype(narrow)))


@triton.jit
def across_lanes(x, sums, ordered, counts, largest):
    at = tl.arange(0, 512)
    values = tl.load(x + at)
    tl.store(sums + at, tl.cumsum(values))
    tl.store(ordered + at, tl.sort(values))
    tl.store(counts + tl.arange(0, 64), tl.histogram(values, 64))
    tl.store(largest, tl.argmax(values, 0))


def test_scan_sort_histogram_and_argmax():
    x = np.random.default_rng(1).integers(0, 64, 512, int32)
    expected = [x.cumsum(), np.sort(x), np.bincount(x, minlength=64), np.array([x.argmax()])]
    results = [DeviceArray(values.shape, int32) for values in expected]
    across_lanes[(1,)](upload(x), *results)
    for result, values in zip(results, expected, strict=True):
        assert_array_equal(result.download(), values)


@triton.jit
def report():
    tl.device_print("the square is", tl.program_id(0) * tl.program_id(0))


def test_device_print(capfd):
    report[(8,)](num_warps=1)
    hip.synchronize()
    lines = capfd.readouterr().out.splitlines()
    assert {int(line.split()[-1]) for line in lines} == {program**2 for program in range(8)}
