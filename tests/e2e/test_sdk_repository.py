"""What `morgana sdk install` takes from a local repository, with the host's own apt and dpkg."""

import hashlib
import json
import shutil
from pathlib import Path

import pytest
from harness import compile_c, execute, morgana
from miniature_debian import make_root, prepare_sdk, status
from runs import write_script

pytestmark = [
    pytest.mark.usefixtures("runs"),
    pytest.mark.skipif(not shutil.which("apt-get"), reason="this host has no apt"),
]

TOOLS = (
    "sh apt-get apt-cache dpkg dpkg-deb dpkg-query dpkg-split chmod cp diff find gzip mkdir mktemp rm sed tar"
)
METHODS = [f"/usr/lib/apt/methods/{name}" for name in ("copy", "store")]
ROCWMMA = {"usr/include/rocwmma/rocwmma.hpp": '#include "internal/accessors.hpp"\n'}


def write_files(directory, files):
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)


class Repository:
    """It lies inside the root, where apt will run."""

    def __init__(self, root):
        self.root, self.path = root, root / "repository"
        self.path.mkdir()
        self.indices = {
            suite: {"main/binary-amd64/Packages": "", "main/source/Sources": ""}
            for suite in ("sid", "experimental")
        }

    def add(self, suite, name, version, source=None, depends="", files=None):
        control = f"Package: {name}\nSource: {source or name}\nVersion: {version}\nArchitecture: all\n"
        control += "Maintainer: none\nDescription: none\n" + (depends and f"Depends: {depends}\n")
        tree, package = Path(f"{name}_{version}"), self.path / f"{name}_{version}.deb"
        write_files(tree, {"DEBIAN/control": control, **(files or {})})
        execute("dpkg-deb", "--root-owner-group", "-Znone", "--build", tree, package)
        digest, size, _ = self.checksum(package).split()
        entry = f"{control}Filename: {package.name}\nSize: {size}\nSHA256: {digest}\n\n"
        self.indices[suite]["main/binary-amd64/Packages"] += entry
        return package

    def add_rocm(self, suite, version, llvm):
        for name in ("rocminfo", "rocm-smi", "librccl-dev"):
            self.add(suite, name, version)
        self.add(suite, "amd-smi", version, "amdsmi")
        self.add(suite, "libhsa-runtime64-1", version, "rocr-runtime")
        self.add(suite, "hipcc", version, "rocm-llvm", f"clang-{llvm}, libhsa-runtime64-1")
        for name in ("clang", "llvm"):
            self.add(suite, f"{name}-{llvm}", "1")

    def add_source(self, suite, name, version, files):
        write_files(Path(name), files)
        archive = Path(shutil.make_archive(f"{self.path}/{name}_{version}.orig", "gztar", base_dir=name))
        entry = f"Package: {name}\nBinary: lib{name}-dev\nVersion: {version}-1\nDirectory: .\n"
        self.indices[suite]["main/source/Sources"] += (
            f"{entry}Checksums-Sha256:\n {self.checksum(archive)}\n\n"
        )

    @staticmethod
    def checksum(path, name=None):
        return f"{hashlib.sha256(path.read_bytes()).hexdigest()} {path.stat().st_size} {name or path.name}"

    def publish(self):
        for suite, indices in self.indices.items():
            directory = self.path / "dists" / suite
            write_files(directory, indices)
            sums = "".join(f" {self.checksum(directory / name, name)}\n" for name in indices)
            head = f"Suite: {suite}\nComponents: main\nArchitectures: amd64\n"
            head += "Date: Thu, 01 Jan 2026 00:00:00 UTC\n"
            (directory / "Release").write_text(f"{head}SHA256:\n{sums}")

    def install(self, *arguments, **options):
        self.publish()
        return morgana("sdk", "install", "--mirror", "copy:///repository", *arguments, **options).stderr


@pytest.fixture
def repository(tmp_path, monkeypatch):
    root = make_root(tmp_path / "debian", *TOOLS.split(), *METHODS)
    shutil.copytree("/usr/share/dpkg", root / "usr/share/dpkg")
    for name in ("ldconfig", "start-stop-daemon"):
        write_script(root / "usr/bin" / name, "true")
    for name in ("tmp", "var/log/apt", "etc/apt/preferences.d", "etc/apt/sources.list.d"):
        (root / name).mkdir(parents=True)
    unsigned = 'Acquire::AllowInsecureRepositories "true"; APT::Get::AllowUnauthenticated "true";\n'
    write_files(root, {"etc/apt/apt.conf.d/unsigned": unsigned, "etc/passwd": "root:x:0:0::/:/bin/sh\n"})
    repository = Repository(root)
    repository.sdk = prepare_sdk(root, tmp_path, monkeypatch) / "current"
    shutil.copy(repository.add("sid", "base-passwd", "1"), root / "var/cache/apt/archives")
    for name in ("procps", "g++", "make"):
        repository.add("sid", name, "1")
    return repository


@pytest.mark.parametrize(
    ("sid", "experimental", "chosen", "llvm"),
    [
        pytest.param("6.4.3-1", "7.2.4-1~exp1", "7.2", 22, marks=pytest.mark.conformance),
        ("6.4.3-1", "10.1-1~exp1", "10.1", 22),
        pytest.param("7.2.4-1", "7.20.0-1~exp1", "7.2", 21, marks=pytest.mark.conformance),
        pytest.param("10.1.2-1", "7.14.0-1~exp1", "10.1", 21, marks=pytest.mark.conformance),
    ],
)
def test_it_takes_rocm_7_2_or_else_the_newest(repository, sid, experimental, chosen, llvm):
    repository.add_rocm("sid", sid, 21)
    repository.add_rocm("experimental", experimental, 22)
    said = repository.install()
    assert f"chose ROCm {chosen}, with LLVM {llvm}" in said
    assert ("no longer has ROCm 7.2" in said) == (chosen != "7.2")
    packages = status()["packages"]
    of_rocm = {packages[name] for name in ("hipcc", "librccl-dev", "libhsa-runtime64-1", "amd-smi")}
    assert of_rocm == {sid if llvm == 21 else experimental}
    assert [name for name in packages if "llvm" in name] == [f"llvm-{llvm}"]
    assert repository.install() == ""


def test_a_mirror_with_no_rocm_is_named_as_the_cause(repository):
    assert "the mirror has no ROCm" in repository.install(status=1)


@pytest.mark.conformance
def test_an_sdk_keeps_its_release_when_debian_moves_on(repository):
    repository.add_rocm("experimental", "7.2.4-1", 22)
    repository.install()
    repository.path = repository.sdk / "repository"
    repository.indices["experimental"]["main/binary-amd64/Packages"] = ""
    repository.add_rocm("experimental", "10.1-1", 23)
    repository.add("sid", "extra", "1")
    assert "no longer has this SDK's ROCm 7.2" in repository.install("extra")
    assert status()["rocm_version"] == "7.2.4"


@pytest.mark.conformance
@pytest.mark.parametrize("has_source", [True, False])
def test_rocwmma_gets_the_headers_that_its_package_leaves_out(repository, has_source):
    repository.add_rocm("experimental", "7.2.4-1", 22)
    repository.add("experimental", "librocwmma-dev", "7.2.4-1", "rocwmma", files=ROCWMMA)
    if has_source:
        internals = {"library/include/rocwmma/internal/accessors.hpp": "namespace rocwmma { int whole; }"}
        repository.add_source("experimental", "rocwmma", "7.2.4", internals)
    assert ("is a stand-in" in repository.install("librocwmma-dev")) != has_source
    assert repository.install("librocwmma-dev") == ""

    write_files(Path("hip"), dict.fromkeys(("hip_bfloat16.h", "hip_fp16.h", "hip_runtime.h"), ""))
    preprocess = [
        "cc",
        "-E",
        "-I.",
        "-I",
        repository.sdk / "usr/include",
        "-include",
        "rocwmma/rocwmma.hpp",
        "-",
    ]
    assert ("int whole" in execute(*preprocess, input="").stdout) == has_source
    used = execute(*preprocess, input="rocwmma::whole", status=0 if has_source else 1)
    assert ("only a stand-in for rocWMMA" in used.stderr) != has_source


def test_doctor_names_the_one_installation_that_wheels_need(repository):
    repository.add_rocm("experimental", "7.2.4-1", 22)
    for name in ("libmiopen1", "libroctx64-4", "libhipfft0", "libhipcub-dev", "librocthrust-dev"):
        repository.add("experimental", name, "7.2.4-1")
    write_script(Path("my venv/bin/python3"), "true")

    def add_wheel(name, *sonames):
        Path(f"my venv/lib/{name}-1.dist-info").mkdir(parents=True)
        needs = [compile_c(Path(soname), "", "-shared", f"-Wl,-soname,{soname}") for soname in sonames]
        compile_c(Path(f"my venv/lib/{name}.so"), "", "-shared", "-Wl,--no-as-needed", *needs)

    command = f"`morgana sdk install --venv '{Path('my venv').absolute()}'`"
    add_wheel("first", "libMIOpen.so.1", "libroctx64.so.4", "libhipfft.so.0", "libmpi.so.40")
    Path("libhipfft.so.0").rename("my venv/lib/libhipfft-hash.so")
    assert command in morgana("doctor", "--sdk", "--venv", "my venv", status=1).stderr
    repository.install("--venv", "my venv")
    assert {"libmiopen1", "libroctx64-4", "libhipfft0"} & set(status()["packages"]) == {
        "libmiopen1",
        "libroctx64-4",
    }

    add_wheel("cupy_rocm_7_0")
    report = json.loads(morgana("doctor", "--sdk", "--json", "--venv", "my venv", status=1).stdout)
    [finding] = [finding for finding in report["findings"] if finding["check"] == "sdk-packages"]
    assert finding["problem"].endswith("the packages libhipcub-dev librocthrust-dev")
    assert command in finding["remedy"]
