"""Trains a small transformer on JAX's default device, and prints each step's loss and times as JSON."""

import json
import time
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

WIDTH, LAYERS, HEADS, LENGTH, BATCH, VOCABULARY = 128, 2, 4, 64, 8, 256
STEPS = 12

Tree = Any


def make_weights(random: np.random.Generator) -> Tree:
    def matrix(rows: int, columns: int) -> np.ndarray:
        return (random.standard_normal((rows, columns)) * 0.02).astype(np.float32)

    shapes = {"qkv": (1, 3), "out": (1, 1), "up": (1, 4), "down": (4, 1)}
    return {
        "tokens": matrix(VOCABULARY, WIDTH),
        "positions": matrix(LENGTH, WIDTH),
        "layers": [
            {name: matrix(rows * WIDTH, columns * WIDTH) for name, (rows, columns) in shapes.items()}
            for _ in range(LAYERS)
        ],
    }


def normalise(x: jax.Array) -> jax.Array:
    return (x - x.mean(-1, keepdims=True)) * jax.lax.rsqrt(x.var(-1, keepdims=True) + 1e-5)


def loss_of(weights: Tree, text: jax.Array) -> jax.Array:
    x = weights["tokens"][text[:, :-1]] + weights["positions"]
    for layer in weights["layers"]:
        parts = jnp.split(normalise(x) @ layer["qkv"], 3, -1)
        queries, keys, values = (part.reshape(BATCH, LENGTH, HEADS, -1) for part in parts)
        attended = jax.nn.dot_product_attention(queries, keys, values, is_causal=True)
        x = x + attended.reshape(x.shape) @ layer["out"]
        x = x + jax.nn.gelu(normalise(x) @ layer["up"]) @ layer["down"]
    likelihoods = jax.nn.log_softmax(normalise(x) @ weights["tokens"].T)
    return -jnp.take_along_axis(likelihoods, text[:, 1:, None], -1).mean()


@jax.jit
def step(state: Tree, text: jax.Array, number: jax.Array) -> tuple[Tree, jax.Array]:
    def update(weight: jax.Array, mean: jax.Array, square: jax.Array) -> jax.Array:
        return weight - 3e-3 * (mean / (1 - 0.9**number)) / (jnp.sqrt(square / (1 - 0.999**number)) + 1e-8)

    weights, means, squares = state
    loss, gradients = jax.value_and_grad(loss_of)(weights, text)
    means = jax.tree.map(lambda mean, gradient: 0.9 * mean + 0.1 * gradient, means, gradients)
    squares = jax.tree.map(lambda square, gradient: 0.999 * square + 0.001 * gradient**2, squares, gradients)
    return (jax.tree.map(update, weights, means, squares), means, squares), loss


def main() -> None:
    random = np.random.default_rng(0)
    weights = make_weights(random)
    zeros = jax.tree.map(np.zeros_like, weights)
    state = jax.device_put((weights, zeros, zeros))
    for number in range(1, STEPS + 1):
        text = (random.integers(0, VOCABULARY, (BATCH, 1)) + 3 * np.arange(LENGTH + 1)) % VOCABULARY
        started, used = time.monotonic(), time.process_time()
        state, loss = jax.block_until_ready(step(state, text.astype(np.int32), np.float32(number)))
        times = {"seconds": time.monotonic() - started, "cpu_seconds": time.process_time() - used}
        print(json.dumps({"loss": float(loss), **times}))


if __name__ == "__main__":
    main()
