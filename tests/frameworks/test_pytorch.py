"""PyTorch for ROCm under torchrun, and what morgana finds in its programs. It is the build of
tools/get-framework, or the one in $TORCH_VENV. $PROFILE names the GPU."""

import os
import re
from pathlib import Path

import pytest
from findings import recorded
from harness import ROOT, execute, framework_python, morgana
from mlp_reference import assert_trained_as_on_cpu

pytestmark = pytest.mark.conformance

ON_GPU = Path(__file__).parent / "on_gpu"
EXAMPLE = ROOT / "examples" / "ddp_mlp" / "ddp_mlp.py"
MISTAKES = ON_GPU / "torch_mistakes.py"
OWN_VENV = os.environ.get("TORCH_VENV")
FLAGS = ("--profile", os.environ.get("PROFILE", "mi350x"), "--gpus-per-node", 2)
TIME_LIMIT = 1800

WITHOUT_ALL_REDUCE = """
import ddp_mlp, torch
from torch.distributed.algorithms.ddp_comm_hooks.debugging_hooks import noop_hook
torch.distributed.init_process_group("gloo")
model, inputs, targets = ddp_mlp.make_replica(torch.device("cpu"))
model.register_comm_hook(None, noop_hook)
ddp_mlp.conclude(ddp_mlp.train(model, inputs, targets, 5))
"""


@pytest.fixture(scope="module")
def python():
    return Path(f"{OWN_VENV}/bin/python3" if OWN_VENV else framework_python("torch"))


def run(*command, flags=(), **options):
    sdk = [] if OWN_VENV else ["--sdk"]
    return morgana("run", *sdk, *FLAGS, *flags, "--", *command, timeout=TIME_LIMIT, **options)


def record(directory, *command, flags=(), **options):
    return recorded(
        directory, *command, flags=(*FLAGS, *flags), sdk=not OWN_VENV, timeout=TIME_LIMIT, **options
    )


def torchrun(python, *options):
    return python.with_name("torchrun"), *(options or ["--standalone"]), "--nproc_per_node=2"


def line_of(comment):
    lines = MISTAKES.read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f"# {comment}"))


def source_of(comment):
    return f"{MISTAKES.name}:{line_of(comment)}"


@pytest.mark.skipif(OWN_VENV, reason="it uses the build of tools/get-framework")
@pytest.mark.parametrize("options", ["", "--check all"])
def test_make_demo_torch(python, options):
    result = execute("make", "-C", ROOT, "demo-torch", f"RUN={options}", timeout=TIME_LIMIT)
    assert_trained_as_on_cpu(result.stdout, ranks=2, steps=50)
    # PyTorch has more streams than HIP has hardware queues, and the check of races says so.
    assert "morgana: " not in result.stderr.replace("morgana: not checked for races: streams that", "")


def test_ddp_on_two_nodes(python):
    command = *torchrun(python, "--nnodes=2"), EXAMPLE
    output = run(*command, flags=["--num-nodes", 2], env={"NCCL_DEBUG": "INFO"}).stdout
    assert_trained_as_on_cpu(output, ranks=4, steps=50)
    assert set(re.findall(r"Channel .* via (\w+)", output)) == {"P2P", "NET"}


def test_the_example_notices_replicas_that_drift_apart(python):
    flags, env = ["--nproc-per-node", 2], {"PYTHONPATH": EXAMPLE.parent}
    result = run(python, "-c", WITHOUT_ALL_REDUCE, flags=flags, env=env, status=1)
    assert "the parameters of rank 1 differ" in result.stderr
    assert "ddp_mlp_ok" not in result.stdout


def test_ddp_and_fsdp_train_a_transformer_as_the_cpu_does(python):
    assert run(*torchrun(python), ON_GPU / "torch_sharding.py").stdout.count(" ok\n") == 6


def test_tensor_pipeline_and_data_parallelism_give_the_loss_of_one_process(python):
    flags = ["--num-nodes", 8, "--nproc-per-node", 2, "--check", "collectives"]
    result = run(python, ON_GPU / "torch_3d_parallel.py", flags=flags, env={"NCCL_MAX_NCHANNELS": 2})
    assert result.stdout.count(" match ") == 1


def test_mistakes_inside_the_caching_allocator_are_found_at_their_lines(python, tmp_path):
    findings = record(tmp_path, python, MISTAKES, "memory", flags=["--check", "memory"], status=1).findings
    found = {
        (finding["kind"], finding["sites"][0]["launch"]["line"], finding["sites"][-1]["source"])
        for finding in findings
    }
    assert found == {
        ("out-of-bounds", line_of("overrun: launch"), source_of("overrun: allocation")),
        ("use-after-free", line_of("stale: launch"), source_of("stale: release")),
        ("unwritten-memory", line_of("unwritten: launch"), source_of("unwritten: allocation")),
        ("unwritten-memory", line_of("unwritten on one line"), source_of("unwritten on one line")),
        ("out-of-bounds", line_of("backward: launch"), source_of("overrun: allocation")),
    }
    assert findings[0]["note"].startswith("0 bytes past the end of a 4096-byte allocation")


def test_a_fault_is_explained_without_a_check(python, tmp_path):
    outcome = record(tmp_path, python, MISTAKES, "fault", status=134)
    assert f"launched at {source_of('fault: launch')}\n" in outcome.stderr
    assert re.search(
        r"\n  in unrolled_elementwise_kernel<CUDAFunctorOnSelf_add<float>[^:\n]*>, workgroup", outcome.stderr
    )
    assert "-g" not in outcome.stderr.split()


def test_mismatched_collectives_are_found_at_their_lines(python, tmp_path):
    outcome = record(
        tmp_path, *torchrun(python), MISTAKES, "collectives", flags=["--check", "collectives"], status=1
    )
    calls = outcome.only("collective-mismatch")["calls"]
    assert [call["source"] for call in calls] == [source_of("first rank"), source_of("second rank")]
