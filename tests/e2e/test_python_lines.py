"""Findings in a Python program name the user's own lines."""

import os
import textwrap

import pytest
from findings import recorded
from harness import program

# Laid out as PyTorch is: the user's call passes through the package, and a backward pass through a thread.
FRAMEWORK = """
    import ctypes, os
    library = ctypes.CDLL(os.environ["EXTENSION"])

    def __getattr__(name):
        function = getattr(library, name)
        function.restype = ctypes.c_void_p
        return lambda *arguments: function(*map(ctypes.c_void_p, arguments))
"""
AUTOGRAD = """
    import _thread

    def backward(function, *arguments):
        done = _thread.allocate_lock()
        done.acquire()
        _thread.start_new_thread(lambda: (function(*arguments), done.release()), ())
        done.acquire()
"""

# Others can be tried with MORGANA_TEST_PYTHONS=PATH:PATH.
PYTHONS = ["python3", *filter(None, os.environ.get("MORGANA_TEST_PYTHONS", "").split(":"))]


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text).lstrip("\n"))
    return path


def run(directory, script, *flags, name="train.py", python="python3", status=1):
    write(directory / "checkout/torch/__init__.py", FRAMEWORK)
    write(directory / "checkout/torch/autograd/graph.py", AUTOGRAD)
    env = {
        "EXTENSION": program("python_extension"),
        "PYTHONPATH": f"{directory}/checkout:{directory}/site-packages",
    }
    return recorded(directory, python, write(directory / name, script), flags=flags, env=env, status=status)


@pytest.mark.parametrize("python", PYTHONS)
def test_a_use_after_free_has_the_lines_of_its_launch_allocation_and_release(tmp_path, python):
    script = """
        import torch
        def größe():
            return torch.allocate(64)
        values = größe()
        torch.release(values)
        torch.double_values(values, 16)
        torch.synchronize()
    """
    outcome = run(tmp_path, script, "--check", "memory", name="torch/模型.py", python=python)
    kernel, allocated, freed = outcome.findings[0]["sites"]
    file = str(tmp_path / "torch/模型.py")
    assert kernel["launch"] == {"file": file, "line": 6, "function": "<module>"}
    assert allocated["frames"] == [{"file": file, "line": 3, "function": "größe"}]
    assert (allocated["source"], freed["source"]) == ("模型.py:3", "模型.py:5")
    for line in ("launched at 模型.py:6", "allocated at 模型.py:3", "freed at 模型.py:5"):
        assert f"  {line}\n" in outcome.stderr


def test_a_fault_has_its_launch_without_any_check_and_a_short_name(tmp_path):
    script = """
        import torch
        torch.double_values(torch.allocate(64), 16)
        torch.double_values(1 << 30, 16)
        torch.synchronize()
    """
    outcome = run(tmp_path, script, status=134)
    assert "  in elementwise_kernel<DoublingFunctor<float>>, workgroup (0,0,0)" in outcome.stderr
    assert "  launched at train.py:3\n" in outcome.stderr
    arguments = "framework::native::DoublingFunctor<float>, std::array<float*, 2ul>"
    whole = f"void framework::native::elementwise_kernel<4, {arguments} >({arguments})"
    assert outcome.only("memory-fault")["sites"][0]["kernel"] == whole


def test_one_kernel_is_reported_for_each_line_that_misuses_it(tmp_path):
    script = """
        import torch
        values = torch.allocate(64)
        torch.double_values(values, 17)
        torch.double_values(values, 18)
        torch.synchronize()
    """
    findings = run(tmp_path, script, "--check", "memory").findings
    assert {finding["sites"][0]["launch"]["line"] for finding in findings} == {3, 4}


def test_a_race_has_its_launch(tmp_path):
    script = "import torch\ntorch.race_for(torch.allocate(4))\ntorch.synchronize()"
    assert run(tmp_path, script, "--check", "race").stderr.count("  launched at train.py:2\n") == 1


def test_a_hang_has_its_launch(tmp_path):
    script = "import torch\ntorch.wait_for(torch.allocate(4))\ntorch.synchronize()"
    outcome = run(tmp_path, script, "--hang-timeout", 1, status=124)
    assert "  launched at train.py:2\n" in outcome.stderr
    (process,) = outcome.only("hang")["processes"]
    assert [kernel["launch"]["line"] for queue in process["queues"] for kernel in queue["kernels"]] == [2]


@pytest.mark.parametrize("python", PYTHONS)
def test_a_backward_pass_goes_by_the_line_that_waits_for_it(tmp_path, python):
    script = """
        import torch, torch.autograd.graph
        values = torch.allocate(64)
        torch.autograd.graph.backward(torch.double_values, values, 17)
        torch.synchronize()
    """
    (site, *_) = run(tmp_path, script, "--check", "memory", python=python).findings[0]["sites"]
    assert site["launch"]["line"] == 3


@pytest.mark.parametrize(("name", "source"), [("train.py", "train.py:2"), ("bin/serve", "engine.py:3")])
def test_an_installed_package_is_named_only_if_the_user_has_no_line(tmp_path, name, source):
    engine = """
        import torch
        def main():
            torch.double_values(torch.allocate(64), 17)
            torch.synchronize()
    """
    write(tmp_path / "site-packages/engine.py", engine)
    stderr = run(tmp_path, "import engine\nengine.main()", "--check", "memory", name=name).stderr
    assert f"  launched at {source}\n" in stderr


def test_mismatched_collectives_have_each_ranks_line_and_no_advice_to_rebuild(tmp_path):
    script = """
        import os, torch
        communicator, values = torch.join(), torch.allocate(4 * 409600)
        if os.environ["RANK"] == "0":
            torch.all_reduce(communicator, values, 409600)
        else:
            torch.all_reduce(communicator, values, 409598)
        torch.synchronize()
    """
    outcome = run(tmp_path, script, "--check", "collectives", "--nproc-per-node", 2)
    calls = outcome.only("collective-mismatch")["calls"]
    assert [call["source"] for call in calls] == ["train.py:4", "train.py:6"]
    assert "was made at train.py:2\n" in outcome.stderr
    assert "-g" not in outcome.stderr.split()
