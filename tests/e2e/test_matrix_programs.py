"""Compiled matrix products and FP8 conversions on each kind of GPU."""

import pytest
from harness import on_gpu, program


@pytest.mark.parametrize("profile", ["mi300x", "mi350x", "strix-halo", "r9700"])
def test_products_and_conversions_agree_with_the_host(profile):
    done = on_gpu(program("matrix"), flags=("--profile", profile))
    assert done.stdout.splitlines() == ["product_of_halves ok", "eight_bit_floats ok"]
