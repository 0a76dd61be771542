"""The MLP example, held against the same training done in numpy in double precision."""

import re
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from harness import BUILD, on_gpu

EXAMPLE = BUILD / "examples" / "ddp_mlp"
WIDTHS = (32, 64, 64, 1)
BATCH = 64
CPU_FLAGS = {
    "avx512": {"avx512f", "avx512bw", "avx512dq", "avx512vl"},
    "avx2": {"avx2", "fma"},
    "portable": set(),
}


def draw(rank):
    """The parameters, inputs and targets that a rank makes for itself."""
    state = rank + 1

    def uniform(rows, columns):
        nonlocal state
        values = []
        for _ in range(rows * columns):
            state = (state * 6364136223846793005 + 1442695040888963407) % 2**64
            values.append((state >> 40) / 2**23 - 1)
        return np.reshape(values, (rows, columns))

    # A layer's biases are the last row of its matrix.
    layers = [uniform(inputs + 1, outputs) / np.sqrt(inputs) for inputs, outputs in pairwise(WIDTHS)]
    x = uniform(BATCH, WIDTHS[0])
    return layers, x, (x[:, 0] * x[:, 1] + abs(x[:, 2]) - 2 * x[:, 3])[:, None]


def loss_and_gradients(layers, x, y):
    inputs = []
    for layer in layers:
        inputs.append(np.hstack([np.maximum(x, 0) if inputs else x, np.ones((BATCH, 1))]))
        x = inputs[-1] @ layer
    gradients, delta = [], 2 * (x - y) / BATCH
    for layer, layer_input in zip(layers[::-1], inputs[::-1], strict=True):
        gradients.insert(0, layer_input.T @ delta)
        delta = (delta @ layer.T * (layer_input > 0))[:, :-1]
    return np.mean((x - y) ** 2), gradients


def train_on_cpu(ranks, steps):
    """Each rank's first and last loss."""
    layers = draw(0)[0]
    batches = [draw(rank)[1:] for rank in range(ranks)]
    first = [loss_and_gradients(layers, *batch)[0] for batch in batches]
    means, variances = [0] * len(layers), [0] * len(layers)
    for step in range(1, steps + 1):
        by_rank = [loss_and_gradients(layers, *batch)[1] for batch in batches]
        for i, layer in enumerate(layers):
            gradient = np.mean([gradients[i] for gradients in by_rank], axis=0)
            means[i] = 0.9 * means[i] + 0.1 * gradient
            variances[i] = 0.999 * variances[i] + 0.001 * gradient**2
            layer -= 1e-2 * means[i] / (1 - 0.9**step) / (np.sqrt(variances[i] / (1 - 0.999**step)) + 1e-8)
    return np.column_stack([first, [loss_and_gradients(layers, *batch)[0] for batch in batches]])


def train_and_compare(ranks, steps, nodes=1, flags=(), env=None):
    shape = ["--num-nodes", nodes, "--gpus-per-node", ranks // nodes, "--nproc-per-node", ranks // nodes]
    flags = [*shape, "--env", f"DDP_STEPS={steps}", *flags]
    result = on_gpu(EXAMPLE, flags=flags, env=env, timeout=300)
    reports = sorted(re.findall(r"rank (\d) of \d: first loss (\S+), last loss (\S+)", result.stdout))
    assert [int(rank) for rank, *_ in reports] == list(range(ranks))
    np.testing.assert_allclose(np.array(reports, float)[:, 1:], train_on_cpu(ranks, steps), rtol=1e-3)
    assert result.stdout.count("ddp_mlp_ok") == 1
    return result


def test_two_gpus_train_as_the_cpu_does_and_are_linked_by_p2p():
    log = train_and_compare(ranks=2, steps=50, env={"NCCL_DEBUG": "INFO"}).stdout
    links = re.findall(r"Channel \S+ : (\d)\[\w+\] -> (\d)\[\w+\].* via (\w+)", log)
    assert set(links) == {("0", "1", "P2P"), ("1", "0", "P2P")}


def test_four_gpus():
    train_and_compare(ranks=4, steps=5)


@pytest.mark.conformance
@pytest.mark.parametrize("nodes", [1, 2])
def test_eight_gpus(nodes):
    train_and_compare(ranks=8, steps=5, nodes=nodes)


def test_mi300x():
    train_and_compare(ranks=2, steps=5, flags=["--profile", "mi300x"])


def test_one_mi210():
    train_and_compare(ranks=1, steps=5, flags=["--profile", "mi210"])


@pytest.mark.parametrize("back_end", CPU_FLAGS)
def test_simd_back_end(back_end):
    if missing := CPU_FLAGS[back_end] - set(Path("/proc/cpuinfo").read_text().split()):
        pytest.skip(f"this CPU lacks {', '.join(sorted(missing))}")
    train_and_compare(ranks=2, steps=5, env={"MORGANA_SIMD": back_end})
