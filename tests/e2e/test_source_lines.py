"""How the supervisor gets source lines for findings."""

from findings import recorded
from harness import ROOT, in_sdk

MEMORY = ("--check", "memory")


def write_tool(path, script):
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return {"MORGANA_SYMBOLIZER": path}


def compile_kernel(directory, body):
    source, code = directory / "kernel.hip", directory / "kernel.co"
    source.write_text(
        f'extern "C" __attribute__((global)) void overrun(volatile int *values)\n{{\n{body}\n}}\n'
    )
    flags = ("-g", "-O1", "--offload-arch=gfx950", "--offload-device-only", "--no-gpu-bundle-output")
    in_sdk("hipcc", *flags, "-nogpuinc", "-nogpulib", source, "-o", code)
    return code


def launch(directory, code, **options):
    script = ROOT / "tests" / "e2e" / "programs" / "reused_buffer.py"
    return recorded(directory, "python3", script, code, flags=MEMORY, status=1, **options)


def test_lines_outlive_the_buffer_that_a_module_was_loaded_from(tmp_path):
    outcome = launch(tmp_path, compile_kernel(tmp_path, "values[1] = 1;"))
    assert outcome.only("out-of-bounds")["sites"][0]["source"] == "kernel.hip:3"


def test_one_symbolizer_serves_all_addresses_and_one_that_fails_is_not_tried_again(tmp_path):
    code = compile_kernel(tmp_path, "\n".join(f"values[{index}] = 1;" for index in range(1, 41)))
    log = tmp_path / "starts"
    env = write_tool(tmp_path / "counted", f'echo >> {log}; exec /usr/lib/llvm-*/bin/llvm-symbolizer "$@"')
    sources = [finding["sites"][0]["source"] for finding in launch(tmp_path, code, env=env).findings]
    assert sources == [f"kernel.hip:{line}" for line in range(3, 43)]
    assert log.read_text() == "\n"

    outcome = launch(tmp_path, code, env=write_tool(tmp_path / "broken", f"echo >> {log}"))
    assert [finding["sites"][0]["source"] for finding in outcome.findings] == 40 * [None]
    assert log.read_text() == "\n\n"
