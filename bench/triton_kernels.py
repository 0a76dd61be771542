"""Times Triton's GEMMs and vector add, checks their results, and prints a line of JSON for each.

morgana run --sdk --env PYTHONPATH=examples/python -- "$(tools/get-framework triton)" bench/triton_kernels.py
"""

import argparse
import json
import os
import sys
import time
from collections.abc import Callable
from typing import Any

import hip
import ml_dtypes
import numpy as np
import triton_ops
import triton_without_torch
from numpy.typing import DTypeLike, NDArray

ORDER = 1024
ELEMENTS = 8 << 20
NATIVE_FP8 = {"gfx950": ml_dtypes.float8_e4m3fn, "gfx942": ml_dtypes.float8_e4m3fnuz}


def best_seconds(launch: Callable[[], hip.DeviceArray], expected: NDArray[Any], runs: int) -> float:
    """The first launch compiles the kernel and touches its pages, and does not count."""
    times = []
    for _ in range(1 + runs):
        started = time.perf_counter()
        result = launch()
        hip.synchronize()
        times.append(time.perf_counter() - started)
    if wrong := np.count_nonzero(result.download() != expected):
        sys.exit(f"triton_kernels: {wrong} of {expected.size} results differ from numpy's")
    return min(times[1:])


def gemm(dtype: DTypeLike, runs: int) -> dict[str, float]:
    # Every type holds these integers, and FP32 holds their sums in any order.
    factors = np.random.default_rng(1).integers(-8, 9, (2, ORDER, ORDER)).astype(np.float32)
    a, b = (hip.upload(factor.astype(dtype)) for factor in factors)
    out = hip.DeviceArray((ORDER, ORDER), np.float32)
    seconds = best_seconds(lambda: triton_ops.matmul(a, b, out, tile=128), factors[0] @ factors[1], runs)
    return {"seconds": seconds, "flops": 2 * ORDER**3}


def vector_add(runs: int) -> dict[str, float]:
    terms = np.random.default_rng(1).random((2, ELEMENTS), np.float32)
    x, y = map(hip.upload, terms)
    out = hip.DeviceArray(x.shape, x.dtype)
    seconds = best_seconds(lambda: triton_ops.add(x, y, out), terms[0] + terms[1], runs)
    return {"seconds": seconds, "bytes": 3 * out.nbytes}


def main() -> None:
    os.environ.setdefault(
        "TRITON_DEFAULT_FP_FUSION", "1"
    )  # the default, of which Triton warns unless it is set
    fp8 = NATIVE_FP8.get(triton_without_torch.activate(), ml_dtypes.float8_e4m3fn)
    workloads: dict[str, Callable[[int], dict[str, float]]] = {
        "triton-gemm-bf16": lambda runs: gemm(ml_dtypes.bfloat16, runs),
        "triton-gemm-fp8": lambda runs: gemm(fp8, runs),
        "triton-vector-add": vector_add,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", choices=workloads, help="default: all")
    parser.add_argument("--runs", type=int, default=5, help="timed runs of each, of which the best counts")
    options = parser.parse_args()
    if options.runs < 1:
        parser.error("--runs must be at least 1")
    for name in options.workloads or workloads:
        print(json.dumps({"name": name} | workloads[name](options.runs)), flush=True)


if __name__ == "__main__":
    main()
