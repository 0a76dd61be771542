"""`cmake --install`, and under `make conformance` the .deb and the wheel, used away from the checkout."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from harness import BUILD, INSTALL_TIME_LIMIT, MORGANA, ROOT, environment, execute, morgana
from markdown_it import MarkdownIt
from runs import by_rank

AWKWARD = "my tools: $LIB's"
DEMO_TIME_LIMIT = 600


@pytest.fixture
def elsewhere(runs, tmp_path, monkeypatch):
    """An empty cache, so that the demo has to compile the installed example. The SDK stays."""
    sdk = re.search(r"in (.*) has ROCm", morgana("sdk", "status").stdout)[1]
    monkeypatch.setenv("MORGANA_SDK", sdk)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "my cache"))
    return tmp_path


@pytest.fixture
def moved(elsewhere):
    execute("cmake", "--install", BUILD, "--prefix", elsewhere / "first")
    return (elsewhere / "first").rename(elsewhere / AWKWARD)


def check_demo(*command, examples):
    result = execute(*command, "demo", timeout=DEMO_TIME_LIMIT)
    assert f"compiling {examples}/ddp_mlp/main.hip for gfx950" in result.stderr
    ranks = by_rank(result.stdout)
    assert ranks[0][-1] == "ddp_mlp_ok"
    assert ranks[1][0].startswith("rank 1 of 2")


def test_a_moved_installation_runs_the_demo(moved, elsewhere):
    (elsewhere / "link").symlink_to(moved / "bin" / "morgana")
    check_demo(elsewhere / "link", examples=moved / "share/morgana/examples")
    again = execute(elsewhere / "link", "demo", "--gpus-per-node", 1, "--steps", 30, timeout=DEMO_TIME_LIMIT)
    assert "compiling" not in again.stderr
    assert re.search(r"rank 0 of 1: .* after 30 steps", again.stdout)


def test_the_demo_takes_one_gpu_where_rccl_has_no_code(runs):
    result = morgana("demo", "--profile", "strix-halo", "--steps", 5, timeout=DEMO_TIME_LIMIT)
    assert "so the demo uses one GPU" in result.stderr
    assert re.fullmatch(r"rank 0 of 1: .*\nddp_mlp_ok\n", result.stdout)

    morgana("profile", "create", "two-gpus", "--base", "strix-halo", "--gpus-per-node", 2)
    morgana("profile", "create", "two-nodes", "--base", "strix-halo", "--num-nodes", 2)
    for words in (["strix-halo", "--gpus-per-node", 2], ["two-gpus"], ["two-nodes"]):
        assert "only one GPU" in morgana("demo", "--profile", *words, status=2).stderr


def test_env_with_spaces_in_both_the_installation_and_the_cache(moved, runs):
    assert "renderD" in execute("sh", "-c", 'eval "$("$0" env)" && ls /dev/dri', moved / "bin/morgana").stdout
    [links] = runs.directory.glob("morgana/library-*")
    shutil.rmtree(links)


def test_what_is_installed(moved):
    for path in (
        "man/man1/morgana.1",
        "man/man1/morgana-sdk-install.1",
        "bash-completion/completions/morgana",
        "zsh/site-functions/_morgana",
        "fish/vendor_completions.d/morgana.fish",
        "doc/morgana/cli.md",
        "doc/morgana/copyright",
        "morgana/examples/github_actions/gpu-tests.yml",
    ):
        assert (moved / "share" / path).is_file()
    for path, more_of_glibc in (("bin/morgana", {"libm.so.6"}), ("lib/morgana/libmorgana.so", set())):
        needed = re.findall(r"NEEDED.*\[(.*)\]", execute("readelf", "-d", moved / path).stdout)
        assert set(needed) - {"ld-linux-x86-64.so.2"} == {"libc.so.6", *more_of_glibc}


def test_a_command_that_was_moved_alone_says_so(moved, elsewhere):
    shutil.copy(moved / "bin/morgana", elsewhere)
    for arguments in (["run", "true"], ["demo"]):
        assert "as a whole" in execute(elsewhere / "morgana", *arguments, status=1).stderr


def with_usr(tree):
    """A command prefix under which the files in tree/usr lie over the host's /usr, for that command alone."""
    mount = 'mount -t overlay overlay -o "lowerdir=$0/usr:/usr" /usr && exec "$@"'
    return [
        "unshare",
        *([] if os.geteuid() == 0 else ["--map-root-user"]),
        "--mount",
        "sh",
        "-c",
        mount,
        tree,
    ]


@pytest.mark.conformance
def test_the_deb_runs_the_demo_from_usr_which_the_sdk_covers(elsewhere):
    execute("cpack", "-B", elsewhere, cwd=BUILD)
    [package] = elsewhere.glob("morgana_*_amd64.deb")
    assert re.fullmatch(r"libc6 \(>= 2\.\d+\)\n", execute("dpkg-deb", "--field", package, "Depends").stdout)
    execute("dpkg-deb", "--extract", package, "tree")
    assert (elsewhere / "tree/usr/share/man/man1/morgana-run.1.gz").is_file()
    assert (elsewhere / "tree/usr/share/zsh/vendor-completions/_morgana").is_file()
    check_demo(*with_usr(elsewhere / "tree"), "/usr/bin/morgana", examples="/usr/share/morgana/examples")


@pytest.fixture
def compiler_cache(tmp_path):
    """Settings under which ccache sees pip's build as it sees the checkout's."""
    if not shutil.which("ccache"):
        return {}
    return {
        "CC": os.environ.get("CC", "cc"),  # Or else it would be the one that built Python.
        "CMAKE_C_COMPILER_LAUNCHER": "ccache",
        "CCACHE_DIR": execute("ccache", "--get-config", "cache_dir").stdout.strip(),
        "CCACHE_BASEDIR": tmp_path,
        "CCACHE_NOHASHDIR": "1",
        "SKBUILD_BUILD_DIR": "build",
        "TMPDIR": tmp_path,
    }


@pytest.mark.conformance
@pytest.mark.parametrize("source", ["wheel", "git URL"])
def test_pip(compiler_cache, elsewhere, source):
    """Both are made of the last commit."""
    venv = elsewhere / "my venv"
    execute(sys.executable, "-m", "venv", venv)

    def pip(*arguments):
        execute(venv / "bin/python", "-m", "pip", *arguments, env=compiler_cache, timeout=INSTALL_TIME_LIMIT)

    requirement = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        execute("git", "clone", ROOT, "my checkout")
        pip("wheel", "--no-deps", "./my checkout")
        shutil.rmtree("my checkout")
        [requirement] = elsewhere.glob("morgana-*-py3-none-linux_x86_64.whl")
    pip("install", requirement)
    check_demo(venv / "bin/morgana", examples=venv / "share/morgana/examples")
    pip("uninstall", "--yes", "morgana")
    assert [
        path for path in venv.rglob("*") if path.is_file() and "morgana" in str(path.relative_to(venv))
    ] == []


@pytest.mark.conformance
def test_the_tutorial(compiler_cache, runs, tmp_path):
    """Its commands as they stand on the page, with a wheel of the last commit."""
    execute("git", "clone", ROOT, "checkout")
    command = [sys.executable, "-m", "pip", "wheel", "--no-deps", "./checkout"]
    execute(*command, env=compiler_cache, timeout=INSTALL_TIME_LIMIT)
    shutil.rmtree("checkout")
    [wheel] = tmp_path.glob("morgana-*.whl")
    env = {"MORGANA_WHEEL": wheel, "PATH": f"{MORGANA.parent}:{environment()['PATH']}"}
    project = Path("project")
    project.mkdir()

    output, failures = "", []
    for block in MarkdownIt().parse((ROOT / "docs" / "tutorial.md").read_text()):
        if block.type == "fence" and block.info == "sh":
            output = execute(
                "sh", "-ec", block.content, env=env, cwd=project, timeout=INSTALL_TIME_LIMIT
            ).stdout
        elif block.type == "fence":
            assert all(line in output for line in block.content.splitlines()), output
            if "FAILED" in block.content:
                failures.append((project / "junit.xml").read_text())
    [junit] = failures
    assert "message.hip:8" in junit and "message.hip:13" in junit and "release" in junit


@pytest.mark.conformance
def test_the_workflow_passes_actionlint():
    if not shutil.which("actionlint"):
        pytest.skip("actionlint is not installed")
    execute("actionlint", ROOT / "examples/github_actions/gpu-tests.yml")
