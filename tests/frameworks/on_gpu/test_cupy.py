"""CuPy against numpy, on two GPUs."""

import math

import cupy
import numpy as np
import pytest
from cupy.cuda import nccl
from cupy.testing import assert_allclose, assert_array_equal

MIB = 1 << 20


def sample(dtype, *shape):
    random = np.random.default_rng(1)
    if np.issubdtype(dtype, np.integer):
        return random.integers(1, 100, shape).astype(dtype)
    real, imaginary = random.standard_normal((2, *shape))
    return (real + 1j * imaginary if np.issubdtype(dtype, np.complexfloating) else real).astype(dtype)


def compare(function, *inputs, ulps=8):
    """Calls a function with numpy and with CuPy. Floats may differ by so many ulp of the largest result."""
    results, expected = function(cupy, *map(cupy.asarray, inputs)), function(np, *inputs)
    for result, values in zip(results, map(np.asarray, expected), strict=True):
        assert isinstance(result, cupy.ndarray)
        assert result.shape == values.shape
        if np.issubdtype(values.dtype, np.inexact):
            assert_allclose(result, values, 0, ulps * np.finfo(values.dtype).eps * abs(values).max())
        else:
            assert_array_equal(result, values)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "complex64"])
def test_elementwise_floats(dtype):
    compare(lambda xp, x: (x * x[::-1], x / (x * x + 9), xp.exp(x), xp.sin(x)), sample(dtype, 10_007))


@pytest.mark.parametrize("dtype", ["uint8", "int64"])
def test_elementwise_integers_with_broadcasting(dtype):
    compare(lambda xp, x: (x // x[0], x.T % x[:, 0], x << 1), sample(dtype, 70, 131))


@pytest.mark.parametrize("axis", [None, 0, 1])
@pytest.mark.parametrize("dtype", ["float32", "int64"])
def test_reductions(dtype, axis):
    compare(lambda xp, x: (x.sum(axis), x.max(axis), x.argmin(axis)), sample(dtype, 300, 1001), ulps=200)


def test_scan_and_selection():
    compare(lambda xp, x: (x.cumsum(), x[x > 50], x[x], xp.bincount(x)), sample("int32", 100_003))


@pytest.mark.parametrize("shape", [(1000,), (300_000,), (50, 700)], ids=str)
@pytest.mark.parametrize("dtype", ["int32", "float32", "float64"])
def test_sort(dtype, shape):
    compare(lambda xp, x: (xp.sort(x), xp.argsort(x, kind="stable")), sample(dtype, *shape), ulps=0)


def uniform_cdf(x):
    return x


def normal_cdf(x):
    return (1 + np.vectorize(math.erf)(x / 2**0.5)) / 2


@pytest.mark.parametrize(
    ("generator", "method", "cdf"),
    [
        pytest.param(cupy.random.RandomState, "random_sample", uniform_cdf, id="rocrand-uniform"),
        pytest.param(cupy.random.RandomState, "standard_normal", normal_cdf, id="rocrand-normal"),
        pytest.param(cupy.random.default_rng, "random", uniform_cdf, id="own-uniform"),
        pytest.param(cupy.random.default_rng, "standard_normal", normal_cdf, id="own-normal"),
    ],
)
def test_random_numbers_repeat_and_follow_their_distribution(generator, method, cdf):
    count = 100_000
    first, again, other = (getattr(generator(seed), method)(count).get() for seed in (1, 1, 2))
    assert_array_equal(first, again)
    assert abs(np.corrcoef(first, other)[0, 1]) < 5 / count**0.5
    # Kolmogorov and Smirnov's test, at a level of one in a million.
    assert abs(cdf(np.sort(first)) - np.arange(count) / count).max() < 2.7 / count**0.5


def test_rocrand_permutation():
    shuffled = cupy.random.RandomState(1).permutation(10_000).get()
    assert_array_equal(np.sort(shuffled), np.arange(10_000))
    assert (shuffled == np.arange(10_000)).sum() < 15


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "complex64"])
def test_blas_matmul(dtype):
    a, b = sample(dtype, 3, 130, 200), sample(dtype, 3, 200, 70)
    compare(lambda xp, a, b: (a[0] @ b[0], a[1].T @ a[2], a @ b), a, b, ulps=16)


def test_blas_solve():
    a = sample("float64", 96, 96) + 30 * np.eye(96)
    compare(lambda xp, a, b: (xp.linalg.solve(a, b),), a, sample("float64", 96, 3), ulps=100)


@pytest.mark.parametrize(("dtype", "length"), [("complex64", 4096), ("complex128", 360), ("complex64", 101)])
def test_fft(dtype, length):
    compare(lambda xp, x: (xp.fft.fft(x), xp.fft.ifft(x)), sample(dtype, 5, length), ulps=16)


def test_real_fft_in_two_dimensions():
    compare(lambda xp, x: (xp.fft.rfft2(x),), sample("float32", 64, 48), ulps=16)


@pytest.mark.parametrize("backend", ["nvrtc", "nvcc"], ids=["hiprtc", "hipcc"])
def test_raw_kernel_with_dynamic_lds(backend):
    source = """extern "C" __global__ void reverse_blocks(int *values, int *total) {
        extern __shared__ int block[];
        int *mine = values + blockIdx.x * blockDim.x + threadIdx.x;
        block[threadIdx.x] = *mine;
        __syncthreads();
        atomicAdd(total, *mine = block[blockDim.x - 1 - threadIdx.x]);
    }"""
    x = sample("int32", 40, 192)
    values, total = cupy.asarray(x), cupy.zeros((), "int32")
    kernel = cupy.RawKernel(source, "reverse_blocks", backend=backend)
    kernel((40,), (192,), (values, total), shared_mem=192 * 4)
    assert_array_equal(values, x[:, ::-1])
    assert total == x.sum()


def test_kernels_from_snippets_and_from_fusion():
    squared_gap = cupy.ElementwiseKernel("T x, T y", "T z", "z = (x - y) * (x - y)")
    gap_norm = cupy.ReductionKernel("T x, T y", "T z", "(x - y) * (x - y)", "a + b", "z = a", "0")
    fused = cupy.fuse(kernel_name="fused")(lambda x, y: (x - y) * (x - y))
    x, y = sample("int32", 2, 50, 300)
    on_gpu = cupy.asarray(x), cupy.asarray(y)
    assert_array_equal(squared_gap(*on_gpu), (x - y) ** 2)
    assert_array_equal(fused(*on_gpu), (x - y) ** 2)
    assert_array_equal(gap_norm(*on_gpu, axis=1), ((x - y) ** 2).sum(1))


def free_memory():
    return cupy.cuda.runtime.memGetInfo()[0]


def test_memory_pool_keeps_and_returns_blocks():
    pool, before = cupy.cuda.MemoryPool(), free_memory()
    address = pool.malloc(512 * MIB).ptr
    assert before - free_memory() == 512 * MIB
    assert pool.malloc(256 * MIB).ptr == address
    pool.free_all_blocks()
    assert free_memory() == before


def test_memory_pool_frees_its_blocks_when_the_gpu_is_full():
    pool, available = cupy.cuda.MemoryPool(), free_memory()
    pool.malloc(available // 2)
    held = pool.malloc(available * 3 // 4)
    with pytest.raises(cupy.cuda.memory.OutOfMemoryError):
        pool.malloc(available // 2)
    assert pool.total_bytes() == held.mem.size


def test_managed_memory():
    with cupy.cuda.using_allocator(cupy.cuda.malloc_managed):
        compare(lambda xp, x: (x + x,), sample("int32", 10_000))


def test_streams_are_ordered_by_events():
    x = sample("int32", MIB)
    result = np.frombuffer(cupy.cuda.alloc_pinned_memory(x.nbytes), x.dtype, x.size)
    producer, consumer = cupy.cuda.Stream(non_blocking=True), cupy.cuda.Stream(non_blocking=True)
    with producer:
        start, values = producer.record(), cupy.asarray(x)
        for _ in range(20):
            values += values[::-1] * 0 + 1
    with consumer:
        consumer.wait_event(producer.record())
        (values + values).get(out=result, blocking=False)
    end = consumer.record()
    end.synchronize()
    assert_array_equal(result, 2 * (x + 20))
    assert cupy.cuda.get_elapsed_time(start, end) > 0


def test_an_array_moves_to_the_other_gpu():
    x = sample("int32", 100_000)
    on_first = cupy.asarray(x)
    with cupy.cuda.Device(1):
        on_second = on_first.copy()
        assert on_second.device.id == 1
        assert_array_equal(on_second + on_second, 2 * x)


@pytest.fixture(scope="module")
def communicators():
    both = nccl.NcclCommunicator.initAll(2)
    yield both
    for communicator in both:
        communicator.destroy()


COUNT, FLOAT, SUM, STREAM = 50_000, nccl.NCCL_FLOAT32, nccl.NCCL_SUM, 0
COLLECTIVES = {
    "allReduce": ((COUNT, FLOAT, SUM), lambda x, rank: x.sum(0)),
    "broadcast": ((COUNT, FLOAT, 1), lambda x, rank: x[1]),
    "allGather": ((COUNT, FLOAT), lambda x, rank: x.ravel()),
    "reduceScatter": ((COUNT // 2, FLOAT, SUM), lambda x, rank: x.sum(0).reshape(2, -1)[rank]),
}


@pytest.mark.parametrize("name", COLLECTIVES)
def test_rccl(communicators, name):
    arguments, expected = COLLECTIVES[name]
    x, inputs, outputs = sample("float32", 2, COUNT), [], []
    for rank in range(2):
        with cupy.cuda.Device(rank):
            inputs.append(cupy.asarray(x[rank]))
            outputs.append(cupy.zeros(expected(x, rank).shape, x.dtype))
    nccl.groupStart()
    for communicator, source, target in zip(communicators, inputs, outputs, strict=True):
        getattr(communicator, name)(source.data.ptr, target.data.ptr, *arguments, STREAM)
    nccl.groupEnd()
    for rank in range(2):
        assert_array_equal(outputs[rank].get(), expected(x, rank))
