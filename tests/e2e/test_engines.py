"""Programs give their results on either engine, and a compiler that fails costs nothing else."""

from harness import morgana, on_gpu, program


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


def test_an_unknown_engine_is_named():
    done = morgana("run", "--engine", "fast", "--", "true", status=2)
    assert done.stderr == "morgana: cannot use --engine 'fast': the choices are auto, interp and jit\n"
