"""Fat binaries: the message for one that has no code for the GPU, and the cache of large ones."""

import fcntl
import json
import os
import struct

import pytest
from harness import compile_c, in_sdk, morgana, on_gpu, program

MIXED = r"""
    #include <dlfcn.h>
    #include <hip/hip_runtime.h>
    #if PART == 1
    __global__ void present(int *out) { *out = 1; }
    extern "C" int runs() {
        int *out;
        if (hipHostMalloc(&out, sizeof *out)) return -1;
        present<<<1, 1>>>(out);
        return hipDeviceSynchronize() ? -2 : *out;
    }
    #else
    __device__ int variable;
    __global__ void absent(float) { variable++; }
    extern "C" void launches() { absent<<<1, 1>>>(0); }
    extern "C" int copies() { return hipMemcpyToSymbol(variable, "four", 4); }
    extern "C" int asks_through_dlsym() { // As XLA does.
        void *find = dlsym(dlopen("libamdhip64.so.7", RTLD_LAZY), "hipGetFuncBySymbol");
        hipFunction_t function;
        return ((decltype(hipGetFuncBySymbol) *)find)(&function, (void *)absent);
    }
    extern "C" int builds_a_graph() {
        hipGraph_t graph;
        hipGraphNode_t node;
        hipKernelNodeParams kernel = {.func = (void *)absent};
        return hipGraphCreate(&graph, 0) || hipGraphAddKernelNode(&node, graph, nullptr, 0, &kernel);
    }
    #endif
"""


def python_on_gpu(script, *flags, **options):
    """ctypes loads HIP with RTLD_LOCAL, as a Python wheel does."""
    return on_gpu("python3", "-c", f"from ctypes import CDLL\n{script}", flags=flags, **options)


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """A library with one fat binary for gfx950, and a compressed one for other targets."""
    directory = tmp_path_factory.mktemp("mixed")
    (directory / "part.hip").write_text(MIXED)
    script = """
        hipcc -c -fPIC -DPART=1 --offload-arch=gfx950 part.hip -o 1.o
        hipcc -c -fPIC -DPART=2 --offload-arch=gfx1100,gfx942 --offload-compress part.hip -o 2.o
        hipcc -shared 1.o 2.o -o libmixed.so
    """
    in_sdk("sh", "-ec", script, cwd=directory)
    return directory / "libmixed.so"


# HIP loads a fat binary at its first use, or at once if HIP has already started.
STARTS = {"before": "", "after": "CDLL('libamdhip64.so.7').hipInit(0)\n"}


@pytest.mark.parametrize("start", STARTS)
def test_code_for_another_target_that_is_not_used_is_not_mentioned(mixed, start):
    result = python_on_gpu(f"{STARTS[start]}print(CDLL('{mixed}').runs())")
    assert result.stdout == "1\n" and "morgana" not in result.stderr


@pytest.mark.parametrize(
    ("start", "function", "name"),
    [
        ("before", "launches", "absent(float)"),
        ("after", "launches", "absent(float)"),
        ("before", "copies", "variable"),
        ("before", "asks_through_dlsym", "absent(float)"),
        ("before", "builds_a_graph", "absent(float)"),
    ],
)
def test_its_first_use_names_the_library_and_the_nearest_profile(mixed, start, function, name):
    script = (
        f"{STARTS[start]}library = CDLL('{mixed}'); print(library.runs(), flush=True); library.{function}()"
    )
    result = python_on_gpu(script, status=None)
    assert result.stdout == "1\n"
    assert f"{mixed} has GPU code for gfx1100, gfx942, but none for mi350x (gfx950)" in result.stderr
    assert f"the program needs its {name}\n" in result.stderr
    assert "use --profile mi300x, or build it with --offload-arch=gfx950" in result.stderr


def test_a_program_for_another_target_fails_and_is_explained():
    flags, env = ["--profile", "mi300x"], {"AMD_LOG_LEVEL": 1}
    result = on_gpu(program("driver"), "kernel_runs", flags=flags, status=None, env=env)
    assert "No compatible code objects found" in result.stderr
    assert result.returncode != 0
    assert "driver has GPU code for gfx950, but none for mi300x (gfx942)" in result.stderr
    assert "use --profile mi350x, or build it with --offload-arch=gfx942" in result.stderr


def test_without_deferred_loading_the_message_comes_at_the_start(mixed):
    result = python_on_gpu(f"CDLL('{mixed}')", env={"HIP_ENABLE_DEFERRED_LOADING": 0}, status=None)
    assert result.returncode != 0 and f"{mixed} has GPU code for gfx1100, gfx942" in result.stderr


def msgpack(value):
    if isinstance(value, int):
        return struct.pack(">BI", 0xCE, value)
    if isinstance(value, str):
        return (bytes([0xA0 | len(value)]) if len(value) < 32 else bytes([0xD9, len(value)])) + value.encode()
    if isinstance(value, list):
        return bytes([0x90 | len(value)]) + b"".join(map(msgpack, value))
    return struct.pack(">BH", 0xDE, len(value)) + b"".join(msgpack(k) + msgpack(v) for k, v in value.items())


def write_kpack(path, target, keys):
    contents = {key: {target: {"type": "hsaco", "ordinal": 0, "original_size": 0}} for key in keys}
    table = {"format_version": 1, "gfx_arches": [target], "toc": contents, "compression_scheme": "none"}
    path.write_bytes(struct.pack("<4sIQ", b"KPAK", 1, 64).ljust(64, b"\0") + msgpack(table))


@pytest.fixture
def split(tmp_path):
    """A program and a library whose GPU code is in .kpack archives. Each has two fat binaries, and launches a
    kernel of the second. The SDK's HIP cannot load them, so a stand-in takes the calls."""
    hip = """
        void *__hipRegisterFatBinary(void *binary) { return binary; }
        void __hipRegisterFunction(void) {}
        void hipLaunchKernel(void) {}
    """
    source = """
        typedef struct { unsigned x, y, z; } dim3;
        void *__hipRegisterFatBinary(void *);
        void __hipRegisterFunction(void *, void *, char *, char *), hipLaunchKernel(void *, dim3, dim3);
        int library(void);
        static const unsigned char reference[] = {%s};
        static struct { unsigned magic, version; const void *image; long index; } binaries[] = {
            {0x4b504948, 1, reference, 0}, {0x4b504948, 1, reference, 1}};
        static char kernels[2];
        int %s(void) {
            for (int i = 0; i < 2; i++)
                __hipRegisterFunction(__hipRegisterFatBinary(&binaries[i]), &kernels[i], "scale", "scale");
            hipLaunchKernel(&kernels[1], (dim3){1, 1, 1}, (dim3){1, 1, 1});
            %s
            return 0;
        }
    """
    directory = tmp_path / "a [wheel]"
    (directory / "lib").mkdir(parents=True)
    (directory / ".kpack").mkdir()

    def build(name, function, rest, *flags):
        reference = msgpack({"kpack_search_paths": ["../.kpack/all_@GFXARCH@.kpack"], "kernel_name": name})
        return compile_c(directory / name, source % (",".join(map(str, reference)), function, rest), *flags)

    runtime = compile_c(tmp_path / "libamdhip64.so", hip, "-shared", "-fPIC")
    library = build("lib/library.so", "library", "", "-shared", "-fPIC")
    return build("lib/main", "main", "library();", library, runtime), directory / ".kpack"


def test_code_in_kpack_archives_is_found_or_missed(split):
    main, archives = split
    keys = [f"lib/{name}#{index}" for name in ("main", "library.so") for index in (0, 1)]
    install = f"install its code for gfx950, which belongs in {main.parent}/../.kpack/all_gfx950.kpack"

    stderr = morgana("run", "--", main).stderr
    assert stderr.count("has no GPU code for mi350x (gfx950)") == 2 and f"\n  {install}" in stderr

    for target in "gfx1100", "gfx90a", "gfx942:xnack-":
        write_kpack(archives / f"all_{target}.kpack", target, keys)
    stderr = morgana("run", "--", main).stderr
    assert stderr.count("has GPU code for gfx1100, gfx90a, gfx942:xnack-, but none for mi350x") == 2
    assert stderr.count("--profile") == 1 and f"use --profile mi300x, or {install}" in stderr
    assert "use --profile w7900" in morgana("run", "--profile", "strix-halo", "--", main).stderr
    assert morgana("run", "--profile", "mi300x", "--", main).stderr == ""

    write_kpack(archives / "all_gfx950.kpack", "gfx950", keys[:3])
    stderr = morgana("run", "--", main).stderr
    assert stderr.count("but none for") == 1 and "library.so has GPU code" in stderr

    elsewhere = archives / "elsewhere"
    write_kpack(elsewhere, "gfx9-4-generic", keys)
    assert morgana("run", "--", main, env={"ROCM_KPACK_PATH_PREFIX": elsewhere}).stderr == ""


def test_a_large_fat_binary_runs_from_the_cache(tmp_path):
    """The library's bundle is compressed, and is large enough to be cached because of a table that compresses
    to nothing."""
    source = tmp_path / "plugin.hip"
    source.write_text(r"""
        #include <hip/hip_runtime.h>
        __device__ char table[33 << 20] = {42};
        __global__ void fetch(int *out) { *out = table[threadIdx.x]; }
        extern "C" int answer() {
            int *out;
            if (hipHostMalloc(&out, sizeof *out)) return -1;
            fetch<<<1, 1>>>(out);
            return hipDeviceSynchronize() ? -2 : *out;
        }
    """)
    plugin = tmp_path / "libplugin.so"
    targets = ["--offload-arch=gfx942", "--offload-arch=gfx950"]
    compressed = ["--offload-compress", "--offload-compression-level=1"]
    in_sdk("hipcc", "-shared", "-fPIC", *targets, *compressed, source, "-o", plugin)
    script = f"print(CDLL('{plugin}').answer(), '/morgana/bundles/' in open('/proc/self/maps').read())"
    sdk = json.loads(morgana("sdk", "status", "--json").stdout)["directory"]

    def run(cache, *flags, status=0):
        return python_on_gpu(script, *flags, env={"XDG_CACHE_HOME": cache, "MORGANA_SDK": sdk}, status=status)

    cache = tmp_path / "cache"
    assert run(cache).stdout == "42 True\n"
    (entry,) = (cache / "morgana" / "bundles").glob("*.v2")
    whole = entry.read_bytes()
    assert 33 << 20 < len(whole) < 34 << 20 and b"gfx942" not in whole

    # It does not wait for another run, which may be stopped while it fills the cache.
    lock = os.open(entry.parent, os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_EX)
    assert run(cache).stdout == run(cache, "--in-process").stdout == "42 True\n"
    os.close(lock)

    entry.write_bytes(whole.replace(b"\x2a" + bytes(1 << 20), b"\x2b" + bytes(1 << 20)))
    assert run(cache, "--in-process").stdout == "42 False\n"
    assert run(cache).stdout == "42 True\n"
    assert entry.read_bytes() == whole

    assert run(tmp_path / "with a space").stdout == run(source).stdout == "42 False\n"
    stderr = run(cache, "--profile", "mi210", status=None).stderr
    assert "has GPU code for gfx942, gfx950, but none for mi210" in stderr
