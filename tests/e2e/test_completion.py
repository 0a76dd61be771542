"""Presses Tab in real shells."""

import os
import pty
import select

import pytest
from harness import MORGANA, TIME_LIMIT, finish, morgana, start

# What is typed before Tab, and the line afterwards.
LINES = {
    "morgana doc": "morgana doctor",
    "morgana --vers": "morgana --version",
    "morgana -v help sdk ins": "morgana -v help sdk install",
    "morgana run --nproc-p": "morgana run --nproc-per-node",
    "morgana run --sdk --profile strix": "morgana run --sdk --profile strix-halo",
    "morgana run --profile=mi32": "morgana run --profile=mi325x",
    "morgana run --env A=b:c -l torch": "morgana run --env A=b:c -l torchrun",
    "morgana run --workdir sub": "morgana run --workdir subfolder/",
    "morgana run --sdk -- mando": "morgana run --sdk -- mandoc",
    "morgana run --profile=mi300x cat sui": "morgana run --profile=mi300x cat suite.json",
    "morgana profile show po": "morgana profile show pod",
    "morgana suite sui": "morgana suite suite.json",
    "morgana disasm -t gfx115": "morgana disasm -t gfx1151",
    "morgana completion z": "morgana completion zsh",
    "morgana run --emul": "morgana run --emul",
}

# These make Ctrl-T move the line into a file.
BASH_KEY = """bind -x '"\\C-t": echo "$READLINE_LINE" >>lines; READLINE_LINE='"""
ZSH_KEY = "keep() { print -r -- $BUFFER >>lines; BUFFER= }; zle -N keep; bindkey '^T' keep"
FISH_KEY = """bind \\t complete; bind \\ct 'commandline >>lines; commandline -r ""'"""

BASH_SETUP = f"source <(morgana completion bash); {BASH_KEY}"
ZSH_SETUP = f"autoload compinit; compinit -D -u; {ZSH_KEY}"
SHELLS = {
    "bash": ("bash --norc", f"source /usr/share/bash-completion/bash_completion; {BASH_SETUP}"),
    "plain bash": ("bash --norc", BASH_SETUP),
    "zsh": ("zsh -f", f"{ZSH_SETUP}; source <(morgana completion zsh)"),
    "zsh from fpath": ("zsh -f", f"morgana completion zsh >_morgana; fpath+=($PWD); {ZSH_SETUP}"),
    "fish": ("fish --no-config", f"set fish_complete_path; morgana completion fish | source; {FISH_KEY}"),
}


def read_until(terminal, done, seen=b""):
    for _ in range(TIME_LIMIT * 20):
        if done(seen):
            return
        if select.select([terminal], [], [], 0.05)[0]:
            seen += os.read(terminal, 65536)
    pytest.fail(f"the shell stopped at {seen!r}")


@pytest.mark.parametrize("shell", SHELLS)
def test_tab(runs, tmp_path, shell):
    (tmp_path / "subfolder").mkdir()
    for name in ("suite.json", "subtitle", "lines"):
        (tmp_path / name).touch()
    morgana("profile", "create", "pod")
    command, setup = SHELLS[shell]
    terminal, other_end = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), other_end)
    env = {"PATH": f"{MORGANA.parent}:/usr/bin:/bin", "HOME": tmp_path, "TERM": "dumb", "LC_ALL": "C.UTF-8"}
    process = start("setsid", "--ctty", *command.split(), env=env, **streams)
    try:
        os.write(terminal, f"{setup}; printf 'all %s' set\n".encode())
        read_until(terminal, lambda seen: b"all set" in seen)
        for count, typed in enumerate(LINES, 1):
            os.write(terminal, f"{typed}\t\x14".encode())
            read_until(terminal, lambda _, count=count: (tmp_path / "lines").read_text().count("\n") == count)
    finally:
        process.kill()
        process.wait()
        os.close(terminal)
        os.close(other_end)
    assert [line.strip() for line in (tmp_path / "lines").read_text().splitlines()] == list(LINES.values())


def test_live_runs_are_offered(runs):
    process = runs.start("--run-id", "nightly", "sleep", 600, sleepers=1)
    assert morgana("complete", "exec", "-s", "n").stdout == "words\nnightly\tsleep 600\n"
    process.terminate()
    finish(process, status=143)


def test_an_unknown_shell():
    assert "bash, zsh, fish" in morgana("completion", "csh", status=2).stderr
