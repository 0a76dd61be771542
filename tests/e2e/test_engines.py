"""Programs give their results on either engine, and a compiler that fails costs nothing else."""

import re

import pytest
from harness import morgana, on_gpu, program

DEFAULT_THRESHOLD = {"MORGANA_JIT_AFTER_MS": None}


def test_a_program_runs_compiled():
    done = on_gpu(program("vector_add"), flags=["--engine", "jit"])
    assert "vector_add_ok" in done.stdout
    assert "morgana:" not in done.stderr


def test_a_failing_compiler_leaves_the_interpreter(tmp_path):
    flags = ["--engine", "jit", "--env", "MORGANA_JIT_CC=false", "--env", f"XDG_CACHE_HOME={tmp_path}"]
    done = on_gpu(program("vector_add"), flags=flags)
    assert "vector_add_ok" in done.stdout
    assert "stays with the interpreter" in done.stderr


def test_ranks_share_what_they_compile(tmp_path):
    flags = ["--engine", "jit", "--nproc-per-node", "3", "--env", f"XDG_CACHE_HOME={tmp_path}"]
    done = on_gpu(program("vector_add"), flags=flags)
    assert done.stdout.count("vector_add_ok") == 3
    assert "morgana:" not in done.stderr
    assert {path.suffix for path in (tmp_path / "morgana" / "jit").iterdir()} == {".v1"}


def test_every_run_adds_to_the_cache_until_a_large_kernel_is_compiled(tmp_path):
    """The rounds make each region hot even at the least time that an instruction is taken to cost.

    They also dwarf the part of a run that is interpreted before its regions are looked up in the cache.
    """
    compiler, calls = tmp_path / "compiler", tmp_path / "calls"
    compiler.write_text(f'#!/bin/sh\necho >>{calls}\nexec cc "$@"\n')
    compiler.chmod(0o700)
    flags = ["--stats", "--nproc-per-node", "2"]
    flags += ["--env", f"XDG_CACHE_HOME={tmp_path}", "--env", f"MORGANA_JIT_CC={compiler}"]
    entries = 0
    while True:
        done = on_gpu(program("large_kernel"), "16000", flags=flags, env=DEFAULT_THRESHOLD)
        rows = re.findall(r" (\d+) +[\d.]+ +(\d+)%  large_kernel", done.stderr)
        assert [int(instructions) > 4 * 16000 * 2500 for instructions, _ in rows] == [True, True]
        before, entries = entries, len(list(tmp_path.glob("morgana/jit/*.v1")))
        assert len(calls.read_text()) == entries
        if all(int(share) >= 90 for _, share in rows):
            break
        assert before < entries <= 6
    assert entries > 1


def test_a_missing_compiler_is_mentioned_once_and_only_where_it_matters(tmp_path):
    flags = ["--nproc-per-node", "2", "--env", f"XDG_CACHE_HOME={tmp_path}", "--env", "MORGANA_JIT_CC=absent"]
    done = on_gpu(program("large_kernel"), "8000", flags=flags, env=DEFAULT_THRESHOLD)
    assert done.stderr.count("slower, because they cannot be compiled: no C compiler was found") == 1
    assert (
        "morgana:"
        not in on_gpu(program("large_kernel"), "1", flags=flags, env={"MORGANA_JIT_AFTER_MS": 0}).stderr
    )


@pytest.mark.parametrize(("engine", "share"), [("interp", "0%"), ("jit", "100%")])
def test_statistics_count_each_kernel(engine, share):
    done = on_gpu(
        program("vector_add"), flags=["--engine", engine, "--stats"], env={"MORGANA_LOG_KERNELS": 1}
    )
    logged = re.findall(r"ran (.*): \d+ workgroups of \d+ waves, (\d+) instructions", done.stderr)
    rows = re.findall(r"^morgana: +(\d+) +(\d+) +[\d.]+ +(\d+%)  (.*)", done.stderr, re.MULTILINE)
    assert {row[3] for row in rows} == {kernel for kernel, _ in logged} != set()
    for launches, instructions, compiled, kernel in rows:
        counts = [int(count) for name, count in logged if name == kernel]
        assert (int(launches), int(instructions), compiled) == (len(counts), sum(counts), share)


def test_a_threshold_that_is_no_number_is_named():
    done = on_gpu(program("vector_add"), env={"MORGANA_JIT_AFTER_MS": "1s"}, status=1)
    assert "MORGANA_JIT_AFTER_MS is '1s', and must be a whole number" in done.stderr


def test_an_unknown_engine_is_named():
    done = morgana("run", "--engine", "fast", "--", "true", status=2)
    assert done.stderr == "morgana: cannot use --engine 'fast': the choices are auto, interp and jit\n"
