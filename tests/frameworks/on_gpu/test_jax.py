"""JAX on four GPUs, against its own back end for the CPU."""

import jax
import jax.numpy as jnp
import jax_mlp
import numpy as np
import pytest
from jax import lax
from jax.sharding import Mesh, PartitionSpec
from numpy.testing import assert_allclose, assert_array_equal

GPUS, (CPU,) = jax.devices("rocm"), jax.devices("cpu")
# Otherwise gfx942 may multiply in XF32.
jax.config.update("jax_default_matmul_precision", "highest")


@pytest.mark.parametrize("count", [1, 2, 4])
def test_data_parallel_training(count):
    layers, losses = jax_mlp.train(GPUS[:count], 20)
    expected_layers, expected_losses = jax_mlp.train([CPU], 20)
    assert len(layers[0][0].addressable_shards) == count
    assert jax_mlp.replicas_agree(layers)
    assert losses[-1] < losses[0]
    assert_allclose(losses, expected_losses, 1e-4)
    for array, expected in zip(jax.tree.leaves(layers), jax.tree.leaves(expected_layers), strict=True):
        assert_allclose(array, expected, atol=1e-4)


COLLECTIVES = {
    "psum": (lambda x: lax.psum(x, "gpu"), lambda x: np.tile(x.sum(0), (4, 1))),
    "all_gather": (lambda x: lax.all_gather(x, "gpu", tiled=True), lambda x: np.tile(x, (4, 1))),
    "psum_scatter": (
        lambda x: lax.psum_scatter(x, "gpu", scatter_dimension=1, tiled=True),
        lambda x: x.sum(0).reshape(4, -1),
    ),
    "all_to_all": (
        lambda x: lax.all_to_all(x, "gpu", 1, 0, tiled=True),
        lambda x: np.vstack(np.hsplit(x, 4)),
    ),
    "ppermute": (
        lambda x: lax.ppermute(x, "gpu", [(gpu, (gpu + 1) % 4) for gpu in range(4)]),
        lambda x: np.roll(x, 1, 0),
    ),
}


@pytest.mark.parametrize("name", COLLECTIVES)
def test_collective(name):
    on_each_gpu, on_the_whole = COLLECTIVES[name]
    x = np.random.default_rng(1).integers(0, 1000, (4, 4000), np.int32)
    rows = PartitionSpec("gpu")
    mapped = jax.shard_map(on_each_gpu, mesh=Mesh(GPUS, ("gpu",)), in_specs=rows, out_specs=rows)
    assert_array_equal(jax.jit(mapped)(x), on_the_whole(x))


OPERATIONS = {
    "elementwise": lambda x: jnp.tanh(x) * jax.nn.gelu(x) + jnp.log1p(abs(x)),
    "softmax": jax.nn.softmax,
    "reductions": lambda x: (x.sum(0), x.var(1), x.argmax()),
    "cumsum": lambda x: x.cumsum(1),
    "sort": lambda x: (jnp.sort(x), lax.top_k(x, 5)),
    "scatter": lambda x: jnp.zeros(16).at[(abs(x) * 4).astype(int)].add(1),
    "transpose": lambda x: x.T + 1,
    "random": lambda x: jax.random.uniform(jax.random.key(x.argmax()), x.shape),
    "loop": lambda x: lax.scan(lambda carry, row: (jnp.sin(carry) + row, carry), x[0], x),
    "fft": jnp.fft.rfft,
    "bfloat16_matmul": lambda x: jnp.matmul(
        x.astype(jnp.bfloat16), x.T.astype(jnp.bfloat16), preferred_element_type=jnp.float32
    ),
}


@pytest.mark.parametrize("name", OPERATIONS)
def test_operation(name):
    x = np.random.default_rng(1).standard_normal((96, 128), np.float32)
    on_gpu, on_cpu = (
        jax.tree.leaves(jax.jit(OPERATIONS[name])(jax.device_put(x, device))) for device in (GPUS[0], CPU)
    )
    for result, expected in zip(on_gpu, on_cpu, strict=True):
        assert result.devices() == {GPUS[0]}
        assert_allclose(result, expected, 1e-4, 1e-4)
