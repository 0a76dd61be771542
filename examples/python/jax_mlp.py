"""Trains the 32-64-64-1 MLP with JAX, with the batch divided among all GPUs. XLA all-reduces through RCCL."""

import os
import sys
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

WIDTHS = (32, 64, 64, 1)
BATCH = 256
LEARNING_RATE = 0.05

Layers = list[tuple[jax.Array, jax.Array]]


def loss_of(layers: Layers, x: jax.Array, y: jax.Array) -> jax.Array:
    for weight, bias in layers[:-1]:
        x = jax.nn.relu(x @ weight + bias)
    weight, bias = layers[-1]
    return jnp.mean((x @ weight + bias - y) ** 2)


@jax.jit
def step(layers: Layers, x: jax.Array, y: jax.Array) -> tuple[Layers, jax.Array]:
    loss, gradients = jax.value_and_grad(loss_of)(layers, x, y)
    return jax.tree.map(lambda value, gradient: value - LEARNING_RATE * gradient, layers, gradients), loss


def train(devices: Sequence[Any], steps: int) -> tuple[Layers, list[float]]:
    """Returns the final parameters, of which each device has a replica, and the losses from before
    the first step to after the last."""
    random = np.random.default_rng(1)

    def uniform(scale: float, *shape: int) -> Any:
        return random.uniform(-scale, scale, shape).astype(np.float32)

    layers = [(uniform(n**-0.5, n, m), uniform(n**-0.5, m)) for n, m in pairwise(WIDTHS)]
    x = uniform(1, BATCH, WIDTHS[0])
    y = (x[:, 0] * x[:, 1] + abs(x[:, 2]) - 2 * x[:, 3])[:, None]

    mesh = Mesh(devices, ("batch",))
    layers = jax.device_put(layers, NamedSharding(mesh, PartitionSpec()))
    x, y = jax.device_put((x, y), NamedSharding(mesh, PartitionSpec("batch")))
    losses = []
    for _ in range(steps):
        layers, loss = step(layers, x, y)
        losses.append(float(loss))
    return layers, [*losses, float(step(layers, x, y)[1])]


def replicas_agree(layers: Layers) -> bool:
    return all(
        np.array_equal(shard.data, array)
        for array in jax.tree.leaves(layers)
        for shard in array.addressable_shards
    )


def main() -> None:
    steps = os.environ.get("DDP_STEPS", "50")
    if not steps.isdecimal() or int(steps) < 1:
        sys.exit(f"jax_mlp: DDP_STEPS is '{steps}', not a positive number")
    gpus = jax.devices("rocm")
    layers, losses = train(gpus, int(steps))
    print(f"{len(gpus)} GPUs: first loss {losses[0]:.6e}, last loss {losses[-1]:.6e} after {steps} steps")
    if not losses[-1] < losses[0]:
        sys.exit("jax_mlp: the loss did not fall")
    if not replicas_agree(layers):
        sys.exit("jax_mlp: the GPUs' parameters differ")
    print("jax_mlp_ok")


if __name__ == "__main__":
    main()
