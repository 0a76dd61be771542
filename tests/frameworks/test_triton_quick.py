"""One of Triton's cases, for `make test`. The conformance suite `triton` runs them all."""

from harness import ROOT, framework_python, on_gpu


def test_flash_attention(tmp_path):
    case = (
        ROOT
        / "tests"
        / "frameworks"
        / "on_gpu"
        / "test_triton.py::test_flash_attention[bfloat16-150-128-True]"
    )
    result = on_gpu(framework_python("triton"), "-m", "pytest", case, env={"TRITON_HOME": tmp_path})
    assert " 1 passed" in result.stdout
