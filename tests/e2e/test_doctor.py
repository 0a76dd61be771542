"""`morgana doctor`: each check on a broken environment that the test builds, and on its healthy twin."""

import json
import shutil
import sys
from pathlib import Path

import pytest
from harness import MORGANA, execute, in_sdk, morgana, on_gpu, program
from runs import write_script
from test_fat_binaries import msgpack, write_kpack

pytestmark = pytest.mark.usefixtures("runs")
OLD_ROCR = 'const char targets[] = "gfx900 gfx942"; int hsa_init(void) { return 0; }'
NEW_ROCR = 'const char targets[] = "gfx900 gfx950"; int hsa_init(void) { return 0; }'
HIP = "int hipInit(void) { return 0; }"
WHEEL = Path("venv/lib/python3/site-packages/torch/lib")


def build(path, source="", needs=(), shared=True):
    """Compiles a library or a program that loads the given libraries from where they are."""
    path = Path(path).absolute()
    path.parent.mkdir(parents=True, exist_ok=True)
    kind = ["-shared", "-fPIC", f"-Wl,-soname,{path.name}"] if shared else []
    links = [word for library in needs for word in (library, f"-Wl,-rpath,{library.parent}")]
    execute("cc", "-o", path, *kind, "-xc", "-", "-xnone", "-Wl,--no-as-needed", *links, input=source)
    return path


def build_program(*needs):
    return build("app", "int main(void) { return 0; }", needs, shared=False)


def build_wheel(rocr_source=NEW_ROCR, extension=""):
    write_script(Path("venv/bin/python3"), "true")
    rocr = build(WHEEL / "libhsa-runtime64.so", rocr_source)
    hip = build(WHEEL / "libamdhip64.so", HIP, [rocr])
    return build(WHEEL / "libtorch_hip.so", extension, [hip])


def examine(*arguments, env=None, through=()):
    result = execute(*through, MORGANA, "doctor", "--json", *arguments, env=env, status=None)
    report = json.loads(result.stdout)
    assert result.returncode == (1 if report["findings"] else 0)
    return report


def findings(*arguments, **options):
    return {f["check"]: f"{f['problem']}\n{f['remedy']}" for f in examine(*arguments, **options)["findings"]}


def test_the_sdk_and_a_program_built_in_it_are_healthy():
    output = morgana("doctor", "--sdk", "--", program("vector_add"), "--its-own-option").stdout
    assert "ROCm (system): /usr/lib/" in output
    assert output.endswith("Nothing is wrong.\n")


def test_each_rocm_is_found_with_its_origin():
    build_wheel()
    build("my rocm/lib/libhsa-runtime64.so.1", OLD_ROCR)
    report = examine("--sdk", "--venv", "venv")
    assert [rocm["origin"] for rocm in report["rocm"] if "/opt/" not in rocm["rocr"]] == ["system", "wheel"]
    [first, *_] = examine("--venv", "venv", env={"ROCM_PATH": "my rocm"})["rocm"]
    assert [first["origin"], first["knows_target"]] == ["ROCM_PATH", False]


def test_a_preload_that_brings_a_second_hip_runtime():
    torch = build_wheel()
    system_hip = build("rocm/lib/libamdhip64.so.7", HIP)
    miopen = build("rocm/lib/libMIOpen.so.1", needs=[system_hip])
    assert findings("--venv", "venv") == {}
    [(check, text)] = findings("--venv", "venv", env={"LD_PRELOAD": miopen}).items()
    assert check == "two-runtimes"
    assert f"{system_hip} (pulled in by {miopen})" in text
    assert f"libamdhip64.so (pulled in by {torch})" in text


def test_a_program_with_two_copies_of_rocr():
    one, other = build("a/libhsa-runtime64.so.1", NEW_ROCR), build("b/libhsa-runtime64.so", NEW_ROCR)
    assert findings("--", build_program(one)) == {}
    assert (
        "2 copies of ROCr"
        in findings("--", build_program(one, build("libplugin.so", needs=[other])))["two-runtimes"]
    )


def test_run_warns_of_a_second_hip_runtime():
    stray = build("libamdhip64.so.5")
    assert "morgana:" not in on_gpu(program("vector_add")).stderr
    stderr = on_gpu(program("vector_add"), flags=["--env", f"LD_PRELOAD={stray}"]).stderr
    assert stderr.count("two HIP runtimes") == 1
    assert str(stray) in stderr


def test_a_bundled_rocr_that_is_too_old_and_the_preload_that_mends_it():
    build_wheel(OLD_ROCR)
    newer = build("rocm/lib/libhsa-runtime64.so.1", NEW_ROCR)
    env = {"ROCM_PATH": "rocm"}
    assert f"LD_PRELOAD={newer}" in findings("--venv", "venv", env=env)["old-rocr"]
    assert findings("--venv", "venv", env=env | {"LD_PRELOAD": newer}) == {}
    assert findings("--venv", "venv", "--profile", "mi300x", env=env) == {}


def test_code_for_another_target():
    assert findings("--sdk", "--profile", "strix-halo", program("device")) == {}
    found = findings("--sdk", "--profile", "mi300x", program("device"))
    assert "but none for gfx942" in found["no-code"]


@pytest.mark.parametrize("packing", ["--no-offload-compress", "--offload-compress"])
def test_code_that_needs_xnack_is_no_code(packing):
    Path("a.hip").write_text("#include <hip/hip_runtime.h>\n__global__ void kernel() {}\nint main() {}\n")
    in_sdk("hipcc", "--offload-arch=gfx950:xnack+", packing, "a.hip", "-o", "a")
    assert "code for gfx950:xnack+, but none for gfx950" in findings("--sdk", "./a")["no-code"]


def test_undefined_symbols_and_missing_libraries():
    library = build("lib/libthing.so", "int hipNew(void) { return 0; }")
    app = build("app", "int hipNew(void); int main(void) { return hipNew(); }", [library], shared=False)
    assert findings("--", app) == {}
    build(library)
    assert f"hipNew in {app}" in findings("--", app)["undefined-symbol"]
    library.unlink()
    assert "libthing.so" in findings("--", app)["missing-library"]


def test_a_wheel_that_needs_libraries_of_rocm_which_are_nowhere():
    write_script(Path("venv/bin/python3"), "true")
    names = ["libhipblas.so.99", "libMIOpen.so.99", "libmpi.so.99", "librocksdb.so.99"]
    needs = [build(f"elsewhere/{name}") for name in names]
    provider = build(WHEEL / "../../onnxruntime/libonnxruntime_providers_rocm.so", needs=needs).resolve()
    assert "missing-library" not in findings("--venv", "venv")
    Path("elsewhere").rename("gone")
    problem = findings("--venv", "venv")["missing-library"].splitlines()[0]
    assert problem == f"{provider} cannot find libhipblas.so.99 libMIOpen.so.99"

    # PyTorch's wheels have ROCm's libraries without a version in the file's name, and load them first.
    for name in names[:2]:
        Path("gone", name).rename(WHEEL / name.removesuffix(".99"))
    assert "missing-library" not in findings("--venv", "venv")


def test_code_in_kpack_archives():
    reference = msgpack({"kpack_search_paths": ["torch_@GFXARCH@.kpack"], "kernel_name": "libtorch_hip.so"})
    section = '__attribute__((section(".rocm_kpack_ref"))) const unsigned char reference[] = {%s};'
    wheel = build_wheel(extension=section % ",".join(map(str, reference))).parent
    assert "none is installed" in findings("--venv", "venv")["no-code"]
    write_kpack(wheel / "torch_gfx942.kpack", "gfx942", ["libtorch_hip.so#0"])
    problem, remedy = findings("--venv", "venv")["no-code"].splitlines()
    assert problem.endswith("libtorch_hip.so has GPU code for gfx942, but none for gfx950")
    assert remedy.endswith(f"belongs in {wheel}/torch_gfx950.kpack, or use --profile mi300x")
    write_kpack(wheel / "torch_gfx950.kpack", "gfx950", ["libtorch_hip.so#0"])
    assert findings("--venv", "venv") == {}


def test_in_a_wheel_only_rocms_symbols_count():
    calls = "int {0}(void); int f(void) {{ return {0}() + hipInit(); }}"
    build_wheel(extension="int hipInit(void);" + calls.format("PyLong_FromLong"))
    assert findings("--venv", "venv") == {}
    build_wheel(extension="int hipInit(void);" + calls.format("hipNew"))
    assert "hipNew" in findings("--venv", "venv")["undefined-symbol"]


@pytest.mark.parametrize(
    "lists",
    [
        {"ROCR": "1"},
        {"ROCR": "1", "HIP": "0"},
        {"ROCR": "1", "CUDA": "1"},
        {"ROCR": ""},
        {"HIP": ""},
        {"HIP": "-1"},
        {"HIP": "2"},
        {"HIP": "1,0", "CUDA": "7"},
    ],
    ids=str,
)
def test_hidden_gpus_are_reported_exactly_when_hip_finds_none(lists):
    env = {f"{name}_VISIBLE_DEVICES": value for name, value in lists.items()}
    hip_failed = (
        on_gpu(program("vector_add"), flags=["--gpus-per-node", 2], env=env, status=None).returncode != 0
    )
    write_script(Path("venv/bin/python3"), "true")
    assert ("visible-devices" in findings("--gpus-per-node", 2, "--venv", "venv", env=env)) == hip_failed


def test_a_numpy_whose_products_differ(tmp_path):
    write_script(Path("venv/bin/python3"), f'exec "{sys.executable}" "$@"')
    assert findings("--venv", "venv") == {}
    # The real numpy, with noise in each copy.
    Path("sitecustomize.py").write_text(
        "import numpy\n"
        "class Racy(numpy.ndarray):\n"
        "    def copy(self): return self + numpy.random.rand()\n"
        "class Generator:\n"
        "    def random(self, shape, dtype): return numpy.ones((8, 8), dtype).view(Racy)\n"
        "numpy.random.default_rng = lambda seed: Generator()\n"
    )
    assert (
        "OPENBLAS_NUM_THREADS=1" in findings("--venv", "venv", env={"PYTHONPATH": tmp_path})["numpy-threads"]
    )


@pytest.mark.parametrize(
    ("check", "env", "through"),
    [
        ("gfx-override", {"HSA_OVERRIDE_GFX_VERSION": "11.0.0"}, []),
        ("simd", {"MORGANA_SIMD": "sse"}, []),
        ("limits", {}, ["prlimit", "--fsize=1000000"]),
        ("limits", {}, ["prlimit", "--as=8000000000"]),
        ("limits", {}, ["prlimit", "--nofile=100"]),
        ("shared-memory", {}, ["bwrap", "--dev-bind", "/", "/", "--size", 64 << 20, "--tmpfs", "/dev/shm"]),
    ],
)
def test_settings_and_limits(check, env, through):
    build_wheel()
    assert list(findings("--venv", "venv", env=env, through=through)) == [check]


@pytest.mark.skipif(shutil.which("rocminfo") is not None, reason="this host has a ROCm of its own")
def test_a_host_that_needs_the_sdk():
    assert list(findings(env={"MORGANA_SDK": "nowhere"})) == ["no-rocm"]
    write_script(Path("tools/bwrap"), "echo 'bwrap: No permissions to create new namespace' >&2")
    assert "user namespaces" in findings(env={"PATH": Path("tools").absolute()})["user-namespaces"]
