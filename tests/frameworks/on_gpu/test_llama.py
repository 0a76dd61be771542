"""llama.cpp generates the same text with a model on the GPUs as with its back end for the CPU."""

import re
import subprocess

import llama_model
import pytest

PROMPT = "The days of the week are Monday, Tuesday,"
TOKENS = "9"  # Up to Sunday. Later tokens are near ties on the CPU, which rounding decides.
TIME_LIMIT = 900


def run(*command):
    result = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=TIME_LIMIT
    )
    assert result.returncode == 0, result.stderr
    return result


def complete(model, *options):
    greedy = ["--temp", "0", "--predict", TOKENS, "--ctx-size", "256", "--threads", "1", "--no-warmup"]
    return run("llama-completion", "--model", model, "--prompt", PROMPT, "--verbose", *greedy, *options)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "F16.gguf"
    llama_model.write(path)
    yield path
    for model in path.parent.iterdir():
        model.unlink()


@pytest.mark.parametrize(("weights", "gpus"), [("F16", ["ROCm0"]), ("Q4_K_M", ["ROCm0", "ROCm1"])], ids=str)
def test_generation(original, weights, gpus):
    model = original.with_stem(weights)
    if model != original:
        run("llama-quantize", original, model, weights, "1")
    on_gpus = complete(model, "--device", ",".join(gpus), "--gpu-layers", "all")
    assert set(re.findall(r"layer +\d+ assigned to device (\w+)", on_gpus.stderr)) == set(gpus)
    assert on_gpus.stdout.startswith(f"{PROMPT} Wednesday, Thursday, Friday")
    assert on_gpus.stdout == complete(model, "--device", "none").stdout
