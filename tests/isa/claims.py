"""Parameters for a test that checks the same instructions on one architecture after the other."""

import pytest


def on_each(architectures, mnemonics=""):
    return pytest.mark.parametrize(
        "architecture",
        [
            pytest.param(each, id=str(each), marks=pytest.mark.executes(mnemonics, on=each.generation))
            for each in architectures
        ],
    )
