"""`morgana sdk`. Installations use a miniature Debian that takes a moment, and the rest the real SDK."""

import contextlib
import os
import pty
import re
import shutil
import signal
from pathlib import Path

import pytest
from harness import MORGANA, execute, finish, in_sdk, morgana, start, wait_until
from miniature_debian import make_root, prepare_sdk, status
from runs import write_script

pytestmark = pytest.mark.usefixtures("runs")

# It records packages as dpkg does. "broken" damages the root and fails, and "slow" does so and waits.
APT_GET = r"""
[ "$1" = install ] || exit 0
shift
for package; do
    case $package in -*) continue ;; esac
    chown 123:456 /etc || exit 100
    case $package in broken | slow) rm /usr/bin/rm /var/lib/dpkg/status; echo damaged >>/etc/notes ;; esac
    case $package in broken) echo "E: no good"; exit 100 ;; esac
    case $package in secretive) echo secret >/etc/shadow; chmod 0 /etc/shadow /var/cache/apt/archives ;; esac
    while [ "$package" = slow ]; do : >/waiting; sleep 0.01; done
    cat /var/lib/dpkg/status >/new
    printf 'Package: %s\nStatus: install ok installed\nVersion: 1\n\n' "$package" >>/new
    mv /new /var/lib/dpkg/status
    echo "pmstatus:$package:50.0:Unpacking" >&3
done
"""


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    root = make_root(tmp_path_factory.mktemp("debian"), "sh", "cat", "chmod", "chown", "mv", "rm", "sleep")
    (root / "etc/notes").write_text("whole\n")
    (root / "var/lib/apt/lists/sid_Packages").write_text("Package: libhsa-runtime64-1\nVersion: 7.2.4-1\n")
    write_script(root / "usr/bin/dpkg", "true")
    write_script(root / "usr/bin/apt-cache", "true")
    write_script(root / "usr/bin/apt-get", APT_GET)
    return root


@pytest.fixture
def sdk(template, tmp_path, monkeypatch):
    return prepare_sdk(template, tmp_path, monkeypatch)


def generations(sdk):
    return len(list(sdk.glob("root-*")))


def assert_undamaged():
    assert in_sdk("sh", "-c", "cat /etc/notes; command -v rm").stdout == "whole\n/usr/bin/rm\n"
    assert "hipcc" in status()["packages"]


def test_install_status_and_remove(sdk):
    empty = dict.fromkeys(("root", "rocm_version", "rccl_version")) | {"packages": {}}
    assert status(1) == {"version": 1, "installed": False, "directory": str(sdk), **empty}
    for command in (["sdk", "status"], ["sdk", "exec", "true"], ["run", "--sdk", "true"]):
        assert "morgana sdk install" in morgana(*command, status=1).stderr

    assert "unpacking: 50%" in morgana("sdk", "install", "extra", "--mirror", "file:///near").stderr
    assert status()["directory"] == str(sdk)
    assert {"hipcc", "extra"} <= set(status()["packages"])
    assert (
        sdk / "current/etc/apt/sources.list.d/rocm.list"
    ).read_text() == "deb file:///near experimental main\n"
    assert morgana("sdk", "install", "extra").stderr == ""

    morgana("sdk", "remove")
    assert not sdk.exists()
    morgana("sdk", "remove")


def apt_would_install(preferences, package):
    """Asks the host's apt, with two suites in which a source's binaries have unlike names, as in Debian."""
    apt = Path("apt").absolute()
    entry = "Package: {}\nSource: {}\nVersion: {}\nArchitecture: all\nFilename: a\nSize: 1\nDepends: {}\n\n"
    for suite, rocm, other in [("sid", "6.4.3-1", "7.1-1"), ("experimental", "7.2.4-1", "7.2.1-1")]:
        (apt / suite).mkdir(parents=True, exist_ok=True)
        (apt / suite / "Packages").write_text(
            entry.format("librocm-smi-dev", "rocm-smi-lib", rocm, f"liboam-dev (= {rocm})")
            + entry.format("liboam-dev", "rocm-smi-lib", rocm, "linux-libc-dev")
            + entry.format("linux-libc-dev", "linux", other, "")
        )
        (apt / suite / "Release").write_text(f"Suite: {suite}\n")
    (apt / "lists/partial").mkdir(parents=True)
    sources = (f"deb [trusted=yes] file:{apt}/{suite} ./\n" for suite in ("sid", "experimental"))
    (apt / "sources.list").write_text("".join(sources))
    (apt / "config").write_text(
        f'Dir::Etc "{apt}"; Dir::State "{apt}"; Dir::Cache "{apt}"; Dir::State::status "/dev/null";'
        f'Dir::Etc::Preferences "{preferences}";'
    )
    execute("apt-get", "update", env={"APT_CONFIG": apt / "config"})
    plan = execute("apt-get", "--simulate", "install", package, env={"APT_CONFIG": apt / "config"}).stdout
    return dict(re.findall(r"^Inst (\S+) \((\S+)", plan, re.MULTILINE))


@pytest.mark.skipif(not shutil.which("apt-get"), reason="this host has no apt")
def test_all_binaries_of_a_rocm_source_are_pinned_even_in_an_older_sdk(sdk):
    morgana("sdk", "install")
    pins = sdk / "current/etc/apt/preferences.d/rocm"
    pins.write_text("Package: *roc*\nPin: version 7.2.*\nPin-Priority: 900\n")
    morgana("sdk", "install", "extra")
    expected = {"librocm-smi-dev": "7.2.4-1", "liboam-dev": "7.2.4-1", "linux-libc-dev": "7.1-1"}
    assert apt_would_install(pins, "librocm-smi-dev") == expected


def test_morgana_sdk_names_another_root_which_can_have_another_rocm(sdk):
    other = {"MORGANA_SDK": "old rocm"}
    morgana("sdk", "install", "--rocm", "6.4", env=other)
    morgana("sdk", "install", "extra", env=other)
    assert not sdk.exists()
    assert not Path("old rocm/current/etc/apt/sources.list.d").exists()
    assert "has ROCm 6.4" in morgana("sdk", "install", "--rocm", "7.2", env=other, status=1).stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_first_installation_is_no_sdk_and_can_be_repeated(sdk, number):
    Path("hold").touch()
    process = start(MORGANA, "sdk", "install")
    wait_until(lambda: list(sdk.glob("root-*/etc/apt/sources.list")), "the installation is under way")
    process.send_signal(number)
    finish(process, status=-number)
    assert status(1)["installed"] is False
    Path("hold").unlink()
    morgana("sdk", "install")
    assert_undamaged()
    assert generations(sdk) == 1


def test_a_failed_or_killed_addition_leaves_the_sdk_as_it_was(sdk):
    morgana("sdk", "install")
    assert "E: no good" in morgana("sdk", "install", "broken", status=1).stderr
    assert_undamaged()
    assert generations(sdk) == 1

    process = start(MORGANA, "sdk", "install", "slow")
    wait_until(lambda: list(sdk.glob("root-*/waiting")), "it has done its damage")
    assert_undamaged()
    morgana("sdk", "install", "hipcc")  # What has nothing to do does not wait.
    process.kill()
    finish(process, status=-signal.SIGKILL)
    morgana("sdk", "install", "extra")
    assert_undamaged()
    assert generations(sdk) == 1


def test_concurrent_installations_take_turns(sdk):
    Path("hold").touch()
    first = start(MORGANA, "sdk", "install", "one")
    wait_until(Path("bootstraps").exists, "the first is under way")
    others = [start(MORGANA, "sdk", "install", package) for package in ("one", "two")]
    assert all("waiting for another" in other.stderr.readline() for other in others)
    Path("hold").unlink()
    for process in (first, *others):
        finish(process)
    assert Path("bootstraps").read_text() == "started\n"
    assert {"one", "two"} <= set(status()["packages"])


def test_a_running_program_keeps_its_sdk(sdk):
    morgana("sdk", "install")
    user = start(MORGANA, "sdk", "exec", "sh", "-c", "echo in; read -r _; cat /etc/notes", stdin=-1)
    assert user.stdout.readline() == "in\n"
    assert "is using the SDK" in morgana("sdk", "remove", status=1).stderr
    morgana("sdk", "install", "extra")
    assert "is using the SDK" in morgana("sdk", "remove", status=1).stderr
    assert_undamaged()
    assert finish(user, input="\n").stdout == "whole\n"
    morgana("sdk", "remove")
    assert not sdk.exists()


def test_the_sdk_of_a_newer_morgana_is_not_replaced(sdk):
    morgana("sdk", "install", "extra")
    root = (sdk / "current").resolve()
    (root / "morgana-sdk.json").write_text('{"version": 2}')
    for command in (["sdk", "install"], ["demo"], ["sdk", "status", "--json"], ["sdk", "exec", "true"]):
        assert "from another morgana" in morgana(*command, status=1).stderr
    assert list(sdk.glob("root-*")) == [root]
    morgana("sdk", "remove")
    assert not sdk.exists()


def test_the_demo_names_an_sdk_without_rccl(sdk):
    morgana("sdk", "install", "--rocm", "6.4")
    assert "the demo needs RCCL" in morgana("demo", status=1).stderr


def test_a_directory_of_other_files_is_left_alone(sdk):
    sdk.mkdir(parents=True)
    (sdk / "thesis.txt").touch()
    for verb in ("install", "remove"):
        assert "left alone" in morgana("sdk", verb, status=1).stderr
    assert [path.name for path in sdk.iterdir()] == ["thesis.txt"]


def test_a_root_made_by_other_means_can_be_entered_but_not_removed(sdk, template):
    assert in_sdk("cat", "/etc/notes", env={"MORGANA_SDK": template}).stdout == "whole\n"
    assert "left alone" in morgana("sdk", "remove", env={"MORGANA_SDK": template}, status=1).stderr


@pytest.mark.parametrize(
    "arguments",
    [
        ["hipcc-"],
        ["--", "-y"],
        ["a b"],
        ["--rocm", "5"],
        ["--mirror", "near"],
        ["--keyring", "none"],
        ["--venv", "."],
    ],
)
def test_a_bad_request_is_refused(sdk, arguments):
    assert f"'{arguments[-1]}'" in morgana("sdk", "install", *arguments, status=2).stderr
    assert not sdk.exists()


def test_a_host_that_forbids_user_namespaces_is_told_the_remedy(sdk):
    morgana("sdk", "install")
    # The limit is that of the test's own namespace.
    forbid = "echo 0 >/proc/sys/user/max_user_namespaces\n"
    forbid += 'exec setpriv --bounding-set=-all --securebits=+noroot "$@"'
    for command in (["sdk", "install", "extra"], ["sdk", "exec", "true"], ["run", "--sdk", "true"]):
        result = execute("unshare", "--map-root-user", "sh", "-ec", forbid, "sh", MORGANA, *command, status=1)
        assert "sysctl user.max_user_namespaces" in result.stderr


def test_an_ordinary_user_can_install_and_enter(sdk):
    as_user = ["unshare", "--map-user=1000", "--map-group=1000", MORGANA, "sdk"]
    execute(*as_user, "install")
    assert execute(*as_user, "exec", "cat", "/etc/notes", "/proc/self/uid_map").stdout.split()[:2] == [
        "whole",
        "1000",
    ]
    execute(*as_user, "install", "secretive")  # As systemd does, it leaves files that only root can read.
    execute(*as_user, "install", "extra")
    execute(*as_user, "remove")


def test_a_terminal_gets_one_line_of_progress_which_is_erased(sdk):
    screen, terminal = pty.openpty()
    process = start(MORGANA, "sdk", "install", stderr=terminal, env={"TERM": "xterm"})
    os.close(terminal)
    shown = b""
    with contextlib.suppress(OSError):  # A terminal ends with EIO.
        while chunk := os.read(screen, 4096):
            shown += chunk
    os.close(screen)
    finish(process)
    assert re.search(rb"\r\033\[K  \d+:\d\d  unpacking: 50%\r", shown)
    assert all(line.split(b"\033[K")[-1].startswith(b"morgana: ") for line in shown.split(b"\r\n")[:-1])


@pytest.mark.parametrize("signer", ["bullseye", "trixie"])
def test_a_keyring_that_is_too_old_learns_newer_keys_from_older_suites(sdk, signer):
    Path("signer").write_text(f"key from {signer}")
    assert f"newer keys of Debian's from {signer}" in morgana("sdk", "install").stderr
    assert_undamaged()
    assert generations(sdk) == 1


def test_a_mirror_that_no_known_key_has_signed_is_refused_with_the_remedy(sdk):
    Path("signer").write_text("key of the mirror")
    assert "morgana sdk install --keyring FILE" in morgana("sdk", "install", status=1).stderr
    assert generations(sdk) == 0
    morgana("sdk", "install", "--keyring", "signer")
    assert (sdk / "current/etc/apt/trusted.gpg.d/user.gpg").read_text() == "key of the mirror"


def test_opt_is_the_hosts_but_for_rocm(sdk, template):
    for name in ("rocm", "other"):
        Path("opt", name).mkdir(parents=True)
        Path("opt", name, "file").write_text(f"the host's {name}\n")
    Path("opt/link").symlink_to("other")
    through = ["bwrap", "--dev-bind", "/", "/", "--bind", Path("opt").absolute(), "/opt"]
    through += [MORGANA, "sdk", "exec"]
    script = "echo new >/opt/other/new; cat /opt/link/file /opt/rocm/file;"
    script += "for f in /opt /opt/rocm; do echo >$f/lost; done"
    result = execute(*through, "sh", "-c", script, env={"MORGANA_SDK": template, "LC_ALL": "C"}, status=2)
    assert result.stdout == "the host's other\n"
    assert result.stderr.count("Read-only") == 2
    assert Path("opt/other/new").exists()

    own = shutil.copytree(template, "own root", symlinks=True)
    Path(own, "opt/rocm-7.0").mkdir(parents=True)
    Path(own, "opt/rocm-7.0/file").write_text("AMD's\n")
    Path(own, "opt/rocm").symlink_to("/opt/rocm-7.0")
    assert execute(*through, "cat", "/opt/rocm/file", env={"MORGANA_SDK": own}).stdout == "AMD's\n"


def test_opt_rocm_is_laid_out_as_amd_does_it():
    paths = "bin/hipcc bin/rocminfo bin/amdclang++ lib/libamdhip64.so include/hip/hip_runtime.h"
    paths += " llvm/bin/ld.lld lib/llvm/bin/amdclang++ lib/llvm/lib/libclang.so amdgcn/bitcode/ocml.bc"
    paths += " lib/cmake/hip/hip-config.cmake"
    script = f'cd "$ROCM_PATH" && ls -L {paths} >&2 && pwd && cat .info/version && find -xtype l'
    version = status()["rocm_version"]
    assert in_sdk("sh", "-c", script, env={"ROCM_PATH": "/elsewhere"}).stdout == f"/opt/rocm\n{version}\n"
    source = "#include <cstdlib>\n#include <hip/hip_version.h>\n"
    in_sdk("g++", "-isystem", "/opt/rocm/include", "-E", "-xc++", "-", input=source)


def test_hipcc_never_turns_to_the_hosts_nvcc():
    write_script(Path("cuda/bin/nvcc"), "echo this is nvcc")
    env = {
        "CUDA_PATH": Path("cuda").absolute(),
        "PATH": f"{Path('cuda/bin').absolute()}:{os.environ['PATH']}",
    }
    assert "clang version" in in_sdk("hipcc", "--version", env=env | {"HIP_PLATFORM": "nvidia"}).stdout
    lost = ["env", "ROCM_PATH=/nowhere"]
    assert "this is nvcc" not in in_sdk(*lost, "hipcc", "--version", env=env, status=None).stdout
    assert (
        "this is nvcc"
        in in_sdk(*lost, "env", "-u", "HIP_PLATFORM", "hipcc", "--version", env=env, status=None).stdout
    )


def test_exec_has_the_sdks_tools_and_the_users_files(tmp_path):
    Path("my file").write_text("mine\n")
    script = 'pwd -P; cat "my file"; echo new >written; ls -d "$HOME"; command -v hipcc; cat; exit 9'
    result = in_sdk("sh", "-c", script, input="typed\n", status=9)
    assert result.stdout == f"{tmp_path}\nmine\n{Path.home()}\n/usr/bin/hipcc\ntyped\n"
    assert Path("written").stat().st_uid == os.getuid()
    assert "Read-only" in in_sdk("touch", "/usr/bin/x", env={"LC_ALL": "C"}, status=1).stderr
    assert "not found" in in_sdk("no-such-tool", status=127).stderr


def test_the_sdk_shares_shared_memory_and_pids_with_the_host():
    look = ["stat", "-L", "-c", "%d %i", "/dev/shm", "/proc/self/ns/pid"]
    assert in_sdk(*look).stdout == execute(*look).stdout
    assert in_sdk(MORGANA, "run", "--sdk", *look).stdout == execute(*look).stdout


def test_without_sdk_run_uses_the_hosts_files():
    look = ["stat", "-L", "-c", "%d %i", "/usr/bin"]
    assert morgana("run", *look).stdout == execute(*look).stdout != morgana("run", "--sdk", *look).stdout
