"""PyTorch's ROCm build on emulated GPUs. It is looked for in $TORCH_VENV, in the virtual environment of
examples/ddp_mlp/run, and on the PATH; $PROFILE names the GPU that it is for."""

import os
import shutil
from pathlib import Path

import pytest
from harness import ROOT, execute, morgana
from mlp_reference import assert_trained_as_on_cpu

PROFILE = os.environ.get("PROFILE", "mi350x")
TIME_LIMIT = 3600


def has_rocm_torch(python):
    probe = "import torch; assert torch.version.hip"
    return bool(shutil.which(python)) and execute(python, "-c", probe, status=None).returncode == 0


@pytest.fixture(scope="module")
def python():
    if venv := os.environ.get("TORCH_VENV"):
        assert has_rocm_torch(f"{venv}/bin/python3"), f"{venv} has no ROCm build of PyTorch"
        return f"{venv}/bin/python3"
    for candidate in (str(ROOT / f".venv-{PROFILE}" / "bin" / "python3"), "python3"):
        if has_rocm_torch(candidate):
            return candidate
    pytest.skip("there is no ROCm build of PyTorch: see docs/pytorch.md")


def run(*command, nodes=1):
    flags = ["--profile", PROFILE, "--num-nodes", nodes, "--gpus-per-node", 2]
    return morgana("run", *flags, "--", *command, timeout=TIME_LIMIT)


@pytest.mark.parametrize("subject", ["Devices", "Memory", "Operators", "Training"])
def test_one_process(python, subject):
    run(python, Path(__file__).parent / "on_gpu" / "torch_cases.py", subject)


@pytest.mark.parametrize(("nodes", "option"), [(1, "--standalone"), (2, "--nnodes=2")])
def test_ddp_mlp(python, nodes, option):
    torchrun = [python, "-m", "torch.distributed.run", option, "--nproc_per_node=2"]
    result = run(*torchrun, ROOT / "examples" / "ddp_mlp" / "ddp_mlp.py", nodes=nodes)
    assert_trained_as_on_cpu(result.stdout, ranks=2 * nodes, steps=50)
