"""`morgana env`, evaluated by real shells."""

import json
import shutil
from pathlib import Path

import pytest
from harness import MORGANA, execute, in_sdk, morgana, program
from runs import variables, write_script

AWKWARD = 'it\'s a $HOME `dir` \\ "x" *'
SHELLS = ["bash", "sh", *(pytest.param(name, marks=pytest.mark.conformance) for name in ("zsh", "fish"))]


@pytest.fixture(autouse=True)
def own_cache(runs, tmp_path, monkeypatch):
    monkeypatch.setenv("MORGANA_SDK", json.loads(morgana("sdk", "status", "--json").stdout)["directory"])
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("M", str(MORGANA))
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)


def stages(*commands, shell="bash", env=None):
    """Runs commands in one shell, and returns its environment after each."""
    script = "; echo '====='; ".join(f"{command}; env" for command in commands)
    parts = in_sdk(shell, "-c", script, env=env).stdout.split("=====\n")
    return [
        {k: v for k, v in variables(part.splitlines()).items() if k not in ("_", "SHLVL")} for part in parts
    ]


def apply(options=""):
    return f'eval "$("$M" env {options})"'


@pytest.mark.parametrize("shell", SHELLS)
def test_it_can_be_applied_twice_and_undone_with_any_path(shell, tmp_path, runs):
    if shell in ("zsh", "fish"):
        morgana("sdk", "install", "zsh", "fish", timeout=3600)
    write_script(tmp_path / AWKWARD / "bin" / "python3", "true")
    env = {"VENV": AWKWARD, "LD_PRELOAD": "libm.so.6", "XDG_CACHE_HOME": tmp_path / AWKWARD / "cache"}
    on = apply('--venv "$VENV"')
    before, once, twice, after = stages("true", on, on, apply("--unset"), shell=shell, env=env)
    for links in runs.directory.glob("morgana/library-*"):  # Where the checkout's path has a space too.
        shutil.rmtree(links)
    assert once == twice
    assert after == before
    assert once["LD_PRELOAD"].startswith("libm.so.6:/")
    assert once["PATH"] == f"{tmp_path}/{AWKWARD}/bin:{before['PATH']}"
    assert (
        once["MIOPEN_USER_DB_PATH"] == once["MIOPEN_CUSTOM_CACHE_DIR"] == f"{tmp_path}/{AWKWARD}/miopen-cache"
    )


def test_the_shell_gets_the_gpu_and_loses_it():
    names = "rocminfo | grep -c 'Name: *gfx942'"
    steps = [apply("--profile mi355x"), apply("--profile mi300x --gpus-per-node 2"), names]
    steps += [
        f"'{program('vector_add')}' >/dev/null",
        apply("--unset"),
        "ls /dev/kfd 2>/dev/null || echo gone",
    ]
    assert in_sdk("bash", "-ec", "; ".join(steps)).stdout == "2\ngone\n"


def test_the_users_values_are_kept():
    write_script(Path(".venv-rocm/bin/python3"), "true")
    change = "export PATH=/mine:$PATH HIP_SKIP_ABORT_ON_GPU_ERROR=1"
    before, on, _, off = stages("true", apply(), change, apply("--unset"), env={"MIOPEN_USER_DB_PATH": "/db"})
    assert [Path(on["VIRTUAL_ENV"]).name, on["MIOPEN_USER_DB_PATH"]] == [".venv-rocm", "/db"]
    assert off == before | {"PATH": f"/mine:{before['PATH']}", "HIP_SKIP_ABORT_ON_GPU_ERROR": "1"}


def test_an_active_virtual_environment_is_used_and_stays_active(tmp_path):
    for name in ("active", ".venv"):
        write_script(tmp_path / name / "bin" / "python3", "true")
    before, on, off = stages("true", apply(), apply("--unset"), env={"VIRTUAL_ENV": tmp_path / "active"})
    assert on["MIOPEN_USER_DB_PATH"] == f"{tmp_path}/active/miopen-cache"
    assert off == before


def test_json_and_mistakes():
    assert "libmorgana.so" in json.loads(morgana("env", "--json").stdout)["LD_PRELOAD"]
    assert execute(MORGANA, "env", "--unset").stdout == ""
    assert "not a virtual environment" in morgana("env", "--venv", "nope", status=2).stderr
    assert "bash, zsh, fish" in morgana("env", "--shell", "csh", status=2).stderr
