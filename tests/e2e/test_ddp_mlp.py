"""The MLP example, held against the same training done in numpy in double precision."""

import re
from pathlib import Path

import pytest
from harness import BUILD, on_gpu
from mlp_reference import assert_trained_as_on_cpu

EXAMPLE = BUILD / "examples" / "ddp_mlp"
CPU_FLAGS = {
    "avx512": {"avx512f", "avx512bw", "avx512dq", "avx512vl"},
    "avx2": {"avx2", "fma"},
    "portable": set(),
}


def train_and_compare(ranks, steps, nodes=1, flags=(), env=None):
    shape = ["--num-nodes", nodes, "--gpus-per-node", ranks // nodes, "--nproc-per-node", ranks // nodes]
    flags = [*shape, "--env", f"DDP_STEPS={steps}", *flags]
    result = on_gpu(EXAMPLE, flags=flags, env=env, timeout=300)
    assert_trained_as_on_cpu(result.stdout, ranks, steps)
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


@pytest.mark.parametrize("profile", ["w7900", "r9700"])
def test_two_radeons(profile):
    train_and_compare(ranks=2, steps=5, flags=["--profile", profile])


@pytest.mark.parametrize("profile", ["mi210", "strix-halo"])
def test_one_gpu(profile):
    train_and_compare(ranks=1, steps=5, flags=["--profile", profile])


@pytest.mark.parametrize("back_end", CPU_FLAGS)
def test_simd_back_end(back_end):
    if missing := CPU_FLAGS[back_end] - set(Path("/proc/cpuinfo").read_text().split()):
        pytest.skip(f"this CPU lacks {', '.join(sorted(missing))}")
    train_and_compare(ranks=2, steps=5, env={"MORGANA_SIMD": back_end})
