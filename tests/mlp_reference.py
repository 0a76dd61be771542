"""The training of the MLP examples, done in numpy in double precision."""

import re
from itertools import pairwise

import numpy as np

WIDTHS = (32, 64, 64, 1)
BATCH = 64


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


def assert_trained_as_on_cpu(output, ranks, steps):
    reports = sorted(re.findall(r"rank (\d) of \d: first loss (\S+), last loss (\S+)", output))
    assert [int(rank) for rank, *_ in reports] == list(range(ranks))
    np.testing.assert_allclose(np.array(reports, float)[:, 1:], train_on_cpu(ranks, steps), rtol=1e-3)
    assert output.count("ddp_mlp_ok") == 1
