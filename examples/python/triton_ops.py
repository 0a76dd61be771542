"""Triton kernels of the kinds that models are made of, each with the function that launches it."""

from typing import Any

import numpy as np
import triton
import triton.language as tl
from hip import DeviceArray

LOG2_E = 1.4426950408889634


@triton.jit
def add_kernel(x: tl.tensor, y: tl.tensor, out: tl.tensor, count: tl.tensor, BLOCK: tl.constexpr) -> None:
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(x + at, at < count) + tl.load(y + at, at < count), at < count)


def add(x: DeviceArray, y: DeviceArray, out: DeviceArray | None = None) -> DeviceArray:
    out = out or DeviceArray(x.shape, x.dtype)
    add_kernel[(triton.cdiv(x.size, 1024),)](x, y, out, x.size, BLOCK=1024)
    return out


@triton.jit
def softmax_kernel(x: tl.tensor, out: tl.tensor, width: tl.tensor, BLOCK: tl.constexpr) -> None:
    column = tl.arange(0, BLOCK)
    at = tl.program_id(0) * width + column
    row = tl.load(x + at, column < width, other=-float("inf")).to(tl.float32)
    weights = tl.exp(row - tl.max(row))
    tl.store(out + at, weights / tl.sum(weights), column < width)


def softmax(x: DeviceArray) -> DeviceArray:
    """The softmax of each row."""
    rows, width = x.shape
    out = DeviceArray(x.shape, x.dtype)
    softmax_kernel[(rows,)](x, out, width, BLOCK=triton.next_power_of_2(width))
    return out


@triton.jit
def layer_norm_kernel(
    x: tl.tensor,
    gain: tl.tensor,
    bias: tl.tensor,
    out: tl.tensor,
    width: tl.tensor,
    epsilon: tl.tensor,
    BLOCK: tl.constexpr,
) -> None:
    column = tl.arange(0, BLOCK)
    inside, at = column < width, tl.program_id(0) * width + column
    row = tl.load(x + at, inside, other=0).to(tl.float32)
    centred = tl.where(inside, row - tl.sum(row) / width, 0)
    normal = centred * tl.rsqrt(tl.sum(centred * centred) / width + epsilon)
    tl.store(out + at, normal * tl.load(gain + column, inside) + tl.load(bias + column, inside), inside)


def layer_norm(x: DeviceArray, gain: DeviceArray, bias: DeviceArray, epsilon: float = 1e-5) -> DeviceArray:
    rows, width = x.shape
    out = DeviceArray(x.shape, x.dtype)
    layer_norm_kernel[(rows,)](x, gain, bias, out, width, epsilon, BLOCK=triton.next_power_of_2(width))
    return out


@triton.jit
def matmul_kernel(
    a: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    m: tl.tensor,
    n: tl.tensor,
    k: tl.tensor,
    TILE: tl.constexpr,
    DEPTH: tl.constexpr,
    SUM: tl.constexpr,
) -> None:
    row = (tl.program_id(1) * TILE + tl.arange(0, TILE))[:, None]
    column = (tl.program_id(0) * TILE + tl.arange(0, TILE))[None, :]
    total = tl.zeros((TILE, TILE), SUM)
    for first in range(0, k, DEPTH):
        inner = first + tl.arange(0, DEPTH)
        left = tl.load(a + row * k + inner[None, :], (row < m) & (inner[None, :] < k), other=0.0)
        right = tl.load(b + inner[:, None] * n + column, (inner[:, None] < k) & (column < n), other=0.0)
        total = tl.dot(left, right, total, input_precision="ieee", out_dtype=SUM)
    tl.store(c + row * n + column, total, (row < m) & (column < n))


def matmul(
    a: DeviceArray,
    b: DeviceArray,
    out: DeviceArray | None = None,
    tile: int = 64,
    depth: int = 64,
    **options: Any,
) -> DeviceArray:
    """The product, summed in 32 bits unless the factors have 64. `options` are those of Triton's compiler."""
    (m, k), (_, n) = a.shape, b.shape
    summed_in = {"int8": "int32", "float64": "float64"}.get(a.dtype, "float32")
    out = out or DeviceArray((m, n), summed_in)
    grid = triton.cdiv(n, tile), triton.cdiv(m, tile)
    matmul_kernel[grid](a, b, out, m, n, k, TILE=tile, DEPTH=depth, SUM=getattr(tl, summed_in), **options)
    return out


@triton.jit
def scaled_matmul_kernel(
    a: tl.tensor,
    a_scales: tl.tensor,
    b: tl.tensor,
    b_scales: tl.tensor,
    c: tl.tensor,
    n: tl.tensor,
    k: tl.tensor,
    A_FORMAT: tl.constexpr,
    B_FORMAT: tl.constexpr,
    TILE: tl.constexpr,
    DEPTH: tl.constexpr,
) -> None:
    A_PACKING: tl.constexpr = 2 if A_FORMAT == "e2m1" else 1
    B_PACKING: tl.constexpr = 2 if B_FORMAT == "e2m1" else 1
    row = tl.program_id(1) * TILE + tl.arange(0, TILE)
    column = tl.program_id(0) * TILE + tl.arange(0, TILE)
    total = tl.zeros((TILE, TILE), tl.float32)
    for first in range(0, k, DEPTH):
        block = first // 32 + tl.arange(0, DEPTH // 32)[None, :]
        left = tl.load(
            a + (row[:, None] * k + first) // A_PACKING + tl.arange(0, DEPTH // A_PACKING)[None, :]
        )
        right = tl.load(
            b + (column[None, :] * k + first) // B_PACKING + tl.arange(0, DEPTH // B_PACKING)[:, None]
        )
        left_scales = tl.load(a_scales + row[:, None] * (k // 32) + block)
        right_scales = tl.load(b_scales + column[:, None] * (k // 32) + block)
        total = tl.dot_scaled(left, left_scales, A_FORMAT, right, right_scales, B_FORMAT, total)
    tl.store(c + row[:, None] * n + column[None, :], total)


def scaled_matmul(
    a: tuple[DeviceArray, DeviceArray, str], b: tuple[DeviceArray, DeviceArray, str], **options: Any
) -> DeviceArray:
    """A times the transpose of B, in OCP's microscaling formats.

    Each is its elements as bytes, a scale for every 32 elements of a row, and "e2m1", "e4m3" or "e5m2".
    """
    tile, depth = 64, 128
    (m, blocks), (n, _) = a[1].shape, b[1].shape
    if m % tile or n % tile or 32 * blocks % depth:
        raise ValueError(f"M and N must be multiples of {tile}, and K of {depth}")
    out = DeviceArray((m, n), np.float32)
    scaled_matmul_kernel[n // tile, m // tile](
        *a[:2], *b[:2], out, n, 32 * blocks, A_FORMAT=a[2], B_FORMAT=b[2], TILE=tile, DEPTH=depth, **options
    )
    return out


@triton.jit
def attention_kernel(
    q: tl.tensor,
    k: tl.tensor,
    v: tl.tensor,
    out: tl.tensor,
    length: tl.tensor,
    scale: tl.tensor,
    WIDTH: tl.constexpr,
    CAUSAL: tl.constexpr,
    QUERIES: tl.constexpr,
    KEYS: tl.constexpr,
) -> None:
    head = tl.program_id(1) * length * WIDTH + tl.arange(0, WIDTH)[None, :]
    query = (tl.program_id(0) * QUERIES + tl.arange(0, QUERIES))[:, None]
    queries = tl.load(q + head + query * WIDTH, query < length, other=0)

    # The softmax is taken as the keys go by: what is summed so far shrinks whenever the peak rises.
    peak = tl.full((QUERIES,), -float("inf"), tl.float32)
    mass = tl.zeros((QUERIES,), tl.float32)
    total = tl.zeros((QUERIES, WIDTH), tl.float32)
    end = tl.minimum(length, (tl.program_id(0) + 1) * QUERIES) if CAUSAL else length
    for first in range(0, end, KEYS):
        key = first + tl.arange(0, KEYS)
        keys = tl.load(k + head + key[:, None] * WIDTH, key[:, None] < length, other=0)
        values = tl.load(v + head + key[:, None] * WIDTH, key[:, None] < length, other=0)
        visible = key[None, :] <= query if CAUSAL else key[None, :] < length
        scores = tl.where(visible, tl.dot(queries, tl.trans(keys)) * scale, -float("inf"))
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        weights, shrink = tl.exp2(scores - new_peak[:, None]), tl.exp2(peak - new_peak)
        mass = mass * shrink + tl.sum(weights, 1)
        total = tl.dot(weights.to(values.dtype), values, total * shrink[:, None])
        peak = new_peak
    tl.store(out + head + query * WIDTH, total / mass[:, None], query < length)


def attention(q: DeviceArray, k: DeviceArray, v: DeviceArray, causal: bool, **options: Any) -> DeviceArray:
    """Flash attention on arrays of heads by positions by features."""
    heads, length, width = q.shape
    out = DeviceArray(q.shape, q.dtype)
    attention_kernel[triton.cdiv(length, 64), heads](
        q, k, v, out, length, LOG2_E / width**0.5, WIDTH=width, CAUSAL=causal, QUERIES=64, KEYS=32, **options
    )
    return out
