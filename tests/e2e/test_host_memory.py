"""What the checks cost in the host's memory."""

from harness import on_gpu, program


def peak_mib(*flags):
    return int(on_gpu(program("sparse_writes"), flags=["--engine", "interp", *flags]).stdout) / 1024


def test_the_shadow_of_global_memory_takes_only_the_pages_that_it_uses():
    """128 bytes need 1 MiB of shadow in small pages, and 256 MiB in huge ones."""
    assert peak_mib("--check", "race") - peak_mib() < 64
