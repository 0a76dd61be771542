"""Compiles one source for the GPU and for the host, and runs its functions on a buffer."""

from pathlib import Path

import numpy as np
from assembler import processor
from harness import in_sdk, on_gpu, program, runtime_for

SOURCES = Path(__file__).parent / "compiled"
PROFILES = {
    "gfx90a": "mi210",
    "gfx942": "mi300x",
    "gfx950": "mi350x",
    "gfx1100": "w7900",
    "gfx1151": "strix-halo",
    "gfx1201": "r9700",
    "gfx1250": "gfx1250",
}
COMMON_FLAGS = ("-std=c++17", "-ffp-contract=off", "-fwrapv", "-w", f"-I{SOURCES}")
TIME_LIMIT = 900


def _results(directory, buffer, names, run):
    given, left = directory / "input", directory / "output"
    buffer.tofile(given)
    run(given, left)
    return dict(zip(names, np.fromfile(left, buffer.dtype).reshape(len(names), *buffer.shape), strict=True))


def on_host(directory, source, buffer, names):
    """What each function leaves in its copy of the buffer."""
    library, runner = directory / "host.so", directory / "run_on_host"
    flags = ("-x", "c++", "-O1", "-shared", "-fPIC", "-fexcess-precision=16")
    in_sdk("clang++-22", *COMMON_FLAGS, *flags, source, "-o", library, timeout=TIME_LIMIT)
    in_sdk("clang++-22", SOURCES / "run_on_host.cpp", "-o", runner)
    return _results(directory, buffer, names, lambda *files: in_sdk(runner, library, *files, *names))


def on_device(directory, source, buffer, names, target, flags, grid):
    """The same for kernels. `grid` is the number of workgroups and their size."""
    code = directory / f"{target}.co"
    flags = ("-x", "hip", "--offload-device-only", f"--offload-arch={processor(target)}", *flags)
    flags += ("-mwavefrontsize64",) * target.endswith("w64")
    in_sdk("clang++-22", *COMMON_FLAGS, *flags, source, "-o", code, timeout=TIME_LIMIT)

    def run(*files):
        profile = ("--profile", PROFILES[processor(target)], *runtime_for(target))
        on_gpu(program("run_kernels"), code, *files, *grid, *names, flags=profile, timeout=TIME_LIMIT)

    return _results(directory, buffer, names, run)
