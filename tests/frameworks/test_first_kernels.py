"""Packages from PyPI as a new user meets them: with morgana's wheel, a new SDK, and what `doctor` says."""

import json
import os
import platform
import re
import shlex
import shutil
import signal
import sys
import tempfile
from pathlib import Path

import pytest
from harness import INSTALL_TIME_LIMIT, ROOT, compile_c, execute

pytestmark = pytest.mark.conformance
NOBODY = 65534
TIME_LIMIT = 900

# FlyDSL imports PyTorch without asking for it. That is 5 GB, so it shares the one that TileLang brings.
PACKAGES = {
    "hip_python": "hip-python==10.0.0.0.1.2 numpy",
    "iree": "iree-base-compiler==3.14.0 iree-base-runtime==3.14.0",
    "openmm": "openmm[hip7]==8.6.1",
    "numba_hip": "numba-hip==0.2.1",
    "mori": "amd-mori==1.2.4",
    "tilelang+flydsl": "tilelang==0.1.16 flydsl==0.5.0",
    "cupy": "cupy-rocm-7-0==14.2.0",
    "onnxruntime": "onnxruntime-rocm==1.22.2.post3 onnx",
    "jax": "jax==0.9.1 jaxlib==0.9.1 jax-rocm7-pjrt==0.9.1 jax-rocm7-plugin==0.9.1",
}
VENV_OPTIONS = {"mori": {"pythons": ["python3.12"], "glibc": (2, 39)}}
FLAGS = {
    "mori": ["--nproc-per-node", 2],
    "jax": ["--env", "XLA_PYTHON_CLIENT_PREALLOCATE=false", "--env", "XLA_FLAGS=--xla_gpu_autotune_level=0"],
}


class User:
    """An ordinary user with an empty home. Tests that run as root become nobody."""

    def __init__(self, home):
        self.home, self.prefix = home, []
        self.env = {name: None for name in os.environ if name.startswith(("XDG_", "MORGANA_", "VIRTUAL_ENV"))}
        self.env |= {"HOME": home, "TMPDIR": home, "PIP_NO_CACHE_DIR": 1}
        if os.geteuid() == 0:
            os.chown(home, NOBODY, NOBODY)
            self.prefix = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
            # Root's own directories would turn "not found" into "permission denied".
            usable = [
                path
                for path in os.get_exec_path()
                if not self.run("test", "-x", path, status=None).returncode
            ]
            self.env["PATH"] = ":".join(usable)

    def run(self, *command, timeout=INSTALL_TIME_LIMIT, **options):
        return execute(*self.prefix, "env", *command, env=self.env, cwd=self.home, timeout=timeout, **options)

    def make_venv(self, path, *requirements, pythons=("/usr/bin/python3", "python3"), glibc=(2, 0)):
        if not any(
            self.run(python, "-m", "venv", "--clear", path, status=None).returncode == 0 for python in pythons
        ):
            pytest.skip(f"this user can make no virtual environment with {' or '.join(pythons)}")
        [wheel] = self.home.glob("morgana-*.whl")
        pip = [f"{path}/bin/pip", "install", "--no-compile", "--only-binary=:all:"]
        self.run(*pip, wheel)
        if requirements:
            # Only inside the SDK does pip take a wheel that needs a newer glibc than the host's.
            too_old = tuple(map(int, platform.libc_ver()[1].split("."))) < glibc
            through = [f"{path}/bin/morgana", "sdk", "exec", "--"] if too_old else []
            self.run(*through, *pip, *requirements)

    def morgana(self, *arguments, **options):
        return self.run(".venv/bin/morgana", *arguments, **options)

    def follow_doctor(self):
        doctor = ["doctor", "--sdk", "--profile", "mi300x", "--venv", ".venv", "--json"]
        for finding in json.loads(self.morgana(*doctor, status=None).stdout)["findings"]:
            assert finding["check"] == "sdk-packages", finding
            self.morgana(*shlex.split(re.search("`morgana (.*)`", finding["remedy"])[1]))
        self.morgana(*doctor)


@pytest.fixture(scope="module")
def newcomer():
    """The home is outside pytest's directories, which only their owner can enter."""
    with tempfile.TemporaryDirectory(prefix="morgana-user-", dir="/var/tmp") as home:
        user = User(Path(home))
        execute(
            sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", home, ROOT, timeout=INSTALL_TIME_LIMIT
        )
        shutil.copytree(Path(__file__).parent / "first_kernels", user.home / "scripts")
        user.make_venv("first")
        user.run(f"MORGANA_SDK={home}/new", "first/bin/morgana", "sdk", "install")
        user.env["MORGANA_SDK"] = user.home / "sdk"
        yield user


@pytest.fixture
def user(newcomer):
    """Each test starts from the new SDK, so that none gains from what another installed."""
    newcomer.run("cp", "-al", "new", "sdk")
    yield newcomer
    newcomer.run("first/bin/morgana", "sdk", "remove")
    newcomer.run("rm", "-rf", ".venv")


@pytest.mark.parametrize("name", PACKAGES)
def test_the_first_kernel_is_right(user, name):
    user.make_venv(".venv", *PACKAGES[name].split(), **VENV_OPTIONS.get(name, {}))
    user.follow_doctor()
    for script in name.split("+"):
        command = [".venv/bin/python", f"scripts/with_{script}.py"]
        user.morgana(
            "run", "--sdk", "--profile", "mi300x", *FLAGS.get(name, []), "--", *command, timeout=TIME_LIMIT
        )


def add_wheel(user, tmp_path, soname, function, version=None):
    """A library whose `call` returns what the function of another, which is nowhere, gives for 1000."""
    script = tmp_path / "versions"
    script.write_text(f"{version or ''} {{ global: *; }};")
    flags = ["-shared", "-fPIC", f"-Wl,-soname,{soname},--version-script={script}"]
    original = compile_c(tmp_path / soname, f"long {function}(long n) {{ return 0; }}", *flags)
    source = f"long {function}(long); long call(void) {{ return {function}(1000); }}"
    wheel = compile_c(user.home / f".venv/lib/{function}.so", source, "-shared", "-fPIC", original)
    user.follow_doctor()
    return ["sdk", "exec", ".venv/bin/python", "-c", f"import ctypes; print(ctypes.CDLL('{wheel}').call())"]


def test_stand_ins(user, tmp_path):
    user.make_venv(".venv")
    first = add_wheel(user, tmp_path, "libroctracer64.so.4", "roctracer_start", "ROCTRACER_4.0")
    (user.home / ".venv/lib/roctracer_start.so").rename(user.home / "aside")
    second = add_wheel(user, tmp_path, "libroctracer64.so.4", "roctracer_stop")
    (user.home / "aside").rename(user.home / ".venv/lib/roctracer_start.so")
    for call, name in [(first, "roctracer_start"), (second, "roctracer_stop")]:
        result = user.morgana(*call)
        assert result.stdout == "1\n"
        assert result.stderr == f"morgana: {name} fails: the SDK has only a stand-in for roctracer\n"

    no_status = add_wheel(user, tmp_path, "libre2.so.10", "_ZN3re23RE2D1Ev")
    assert "stand-in for RE2" in user.morgana(*no_status, status=-signal.SIGABRT).stderr

    renamed = add_wheel(user, tmp_path, "librocm_sysdeps_z.so.1", "compressBound", "AMDROCM_SYSDEPS_1.0")
    result = user.morgana(*renamed)
    assert (result.stdout, result.stderr) == ("1013\n", "")  # zlib adds 13 bytes to so small an input.


CMAKE_PROJECT = """
cmake_minimum_required(VERSION 3.21)
project(first LANGUAGES CXX HIP)
find_package(hip REQUIRED)
find_package(rccl REQUIRED)
add_executable(first first.hip)
target_link_libraries(first hip::host roc::rccl)
"""
KERNEL = """
#include <hip/hip_runtime.h>
__global__ void speak() { printf("%d\\n", 6 * 7); }
int main() { speak<<<1, 1>>>(); return hipDeviceSynchronize(); }
"""


def test_a_cmake_project_finds_rocm_where_amd_puts_it(user):
    user.make_venv(".venv")
    user.morgana("sdk", "install", "cmake")
    (user.home / "CMakeLists.txt").write_text(CMAKE_PROJECT)
    (user.home / "first.hip").write_text(KERNEL)
    settings = ["-DCMAKE_PREFIX_PATH=/opt/rocm", "-DCMAKE_HIP_COMPILER=/opt/rocm/llvm/bin/amdclang++"]
    user.morgana("sdk", "exec", "--", "cmake", "-B", "build", "-DCMAKE_HIP_ARCHITECTURES=gfx950", *settings)
    user.morgana("sdk", "exec", "--", "cmake", "--build", "build")
    assert "hip_DIR:PATH=/opt/rocm/" in (user.home / "build/CMakeCache.txt").read_text()
    assert user.morgana("run", "--sdk", "build/first").stdout == "42\n"
