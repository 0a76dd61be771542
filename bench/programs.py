"""Real programs, each against its own back end for the CPU on the same cores."""

import argparse
import json
import math
import os
import re
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from figures import Figure
from running import CORES, MORGANA, PROGRAMS, ROOT, Run, empty_caches, execute

CPU_RUNS = 3


@dataclass
class Program:
    name: str
    baseline: str
    on_cpu: list[str]
    on_gpu: list[str]
    flags: str  # Of `morgana run`.
    times: Callable[[Run], dict[str, float]]  # In milliseconds, by what they are of.
    agrees: Callable[[Run, Run], bool]  # Whether a run has the results of one on the CPU.
    settings: list[str] = field(default_factory=list)  # NAME=VALUE, for morgana itself.


def in_sdk(settings: list[str], *command: str | Path) -> Run:
    # Threads that sleep at each barrier would slow a CPU's back end, and flatter morgana.
    words = ["env", "-u", "OMP_WAIT_POLICY", *settings, MORGANA, "sdk", "exec", "--", *command]
    return execute([str(word) for word in words], len(CORES))


def python_with(framework: str, *settings: str) -> str:
    return execute(
        ["env", *settings, str(ROOT / "tools" / "get-framework"), framework], len(CORES)
    ).output.strip()


def compiled_share(result: Run) -> float:
    """Each kernel's share of compiled instructions under --stats, weighted by its time."""
    rows = re.findall(r"^morgana: +\d+ +\d+ +([\d.]+) +(\d+)%", result.errors, re.MULTILINE)
    return sum(float(ms) * int(share) for ms, share in rows) / sum(float(ms) for ms, _ in rows)


def measure(program: Program) -> Iterator[Figure]:
    cores, name, baseline = len(CORES), program.name, program.baseline
    on_cpu = [in_sdk(program.settings, *program.on_cpu) for _ in range(CPU_RUNS)]
    with empty_caches(*program.settings) as start:
        words = [*start, "--gpus-per-node", "1", "--stats", *program.flags.split(), "--", *program.on_gpu]
        cold, second, third, warm = (execute(words, cores) for _ in range(4))
    for result in (cold, second, third, warm):
        if not program.agrees(result, on_cpu[0]):
            sys.exit(f"bench: {name} printed\n{result.output}\nand on the CPU\n{on_cpu[0].output}")

    for state, result in (("cold", cold), ("warm", warm)):
        for what, own in program.times(result).items():
            best = min(program.times(one)[what] for one in on_cpu)
            yield Figure(f"{name}, {what}, {state}", cores, own, "ms", {baseline: best})
    yield Figure(f"{name}, whole run, cold", cores, cold.seconds, "s", {"warm": warm.seconds})
    shortest = min(one.seconds for one in on_cpu)
    yield Figure(f"{name}, whole run, warm", cores, warm.seconds, "s", {baseline: shortest})
    yield Figure(f"{name}, compiled in its third run", cores, compiled_share(third), "%")


def steps_of(result: Run, key: str) -> list[float]:
    return [json.loads(line)[key] for line in result.output.splitlines()]


def usual_ms(result: Run, key: str) -> float:
    """The first step loads or compiles the program's kernels, so it is left out."""
    return 1e3 * statistics.median(steps_of(result, key)[1:])


def are_close(result: Run, expected: Run, key: str, tolerance: float) -> bool:
    pairs = zip(steps_of(result, key), steps_of(expected, key), strict=True)
    return all(math.isclose(own, other, rel_tol=tolerance) for own, other in pairs)


def jax(_: argparse.Namespace) -> Iterator[Figure]:
    command = [python_with("jax"), "bench/jax_transformer.py"]
    program = Program(
        name="JAX transformer",
        baseline="JAX on the CPU",
        on_cpu=["env", "JAX_PLATFORMS=cpu", *command],
        on_gpu=command,
        flags="--profile mi300x --env JAX_PLATFORMS=rocm --env XLA_PYTHON_CLIENT_PREALLOCATE=false"
        " --env XLA_FLAGS=--xla_gpu_autotune_level=0",
        times=lambda run: {
            "a step": usual_ms(run, "seconds"),
            "CPU time of a step": usual_ms(run, "cpu_seconds"),
        },
        # The GPU multiplies in XF32, and training magnifies the difference.
        agrees=lambda run, expected: are_close(run, expected, "loss", 0.01),
    )
    return measure(program)


def torch(_: argparse.Namespace) -> Iterator[Figure]:
    command = [python_with("torch"), "bench/torch_gpt2.py"]
    # The runs on the GPU have a cache directory of their own, and must not fetch the model again.
    models = os.environ.get("HF_HOME", cache_directory() / "huggingface")
    program = Program(
        name="PyTorch distilgpt2",
        baseline="PyTorch on the CPU",
        on_cpu=[*command, "cpu"],
        on_gpu=["env", f"HF_HOME={models}", *command, "cuda"],
        flags="--profile mi300x",
        times=lambda run: {
            "the prompt": usual_ms(run, "prompt_seconds"),
            "a token": usual_ms(run, "token_seconds"),
        },
        agrees=lambda run, expected: (
            steps_of(run, "tokens") == steps_of(expected, "tokens")
            and are_close(run, expected, "score", 1e-4)
        ),
    )
    return measure(program)


def cache_directory() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")


def prepare_llama(settings: list[str]) -> Path:
    """Installs llama.cpp, and returns the model."""
    install = [str(MORGANA), "sdk", "install", "--rocm", "6.4", "libggml0-backend-hip", "llama.cpp-tools"]
    execute(["env", *settings, *install], len(CORES))
    model = PROGRAMS / "SmolLM2-135M-Q4_K_M.gguf"
    if not model.exists():
        with tempfile.TemporaryDirectory(dir=PROGRAMS) as scratch:
            original, quantised = Path(scratch, "original.gguf"), Path(scratch, "quantised.gguf")
            in_sdk(
                settings, python_with("llama", *settings), "tests/frameworks/on_gpu/llama_model.py", original
            )
            in_sdk(settings, "llama-quantize", original, quantised, "Q4_K_M")
            quantised.rename(model)
    return model


def llama_times(result: Run) -> dict[str, float]:
    (prompt,) = re.findall(r"prompt eval time = +([\d.]+) ms", result.errors)
    (token,) = re.findall(r"runs +\( *([\d.]+) ms per token", result.errors)
    return {"the prompt": float(prompt), "a token": float(token)}


def llama(_: argparse.Namespace) -> Iterator[Figure]:
    # Debian builds it with ROCm 6.4, which has an SDK of its own.
    settings = [f"MORGANA_SDK={cache_directory() / 'morgana' / 'sdk-6.4'}"]
    # Counting has no near ties, which rounding would decide.
    prompt = "".join(f"{number}, " for number in range(10, 26)).strip()
    command = ["llama-completion", "--model", str(prepare_llama(settings)), "--prompt", prompt]
    command += ["--temp", "0", "--predict", "16", "--ctx-size", "256", "--threads", str(len(CORES))]
    program = Program(
        name="llama.cpp SmolLM2-135M",
        baseline="llama.cpp on the CPU",
        on_cpu=[*command, "--device", "none"],
        on_gpu=[*command, "--device", "ROCm0", "--gpu-layers", "all"],
        flags="--profile mi210",
        times=llama_times,
        agrees=lambda run, expected: run.output == expected.output and "26, 27, 28, 29" in run.output,
        settings=settings,
    )
    return measure(program)
