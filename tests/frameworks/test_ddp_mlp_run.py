"""The knobs and the verdict of examples/ddp_mlp/run. Scripts that report their arguments stand for Python."""

import pytest
from harness import ROOT, execute
from runs import write_script

RUN = ROOT / "examples" / "ddp_mlp" / "run"
REPORT = 'echo "$DDP_STEPS steps: $*"; cat /sys/class/drm/card*/device/product_name'


def run(tmp_path, torchrun, status=0, **knobs):
    venv = tmp_path / "my venv"
    write_script(venv / "bin" / "python3", 'echo "python3 $*"')
    write_script(venv / "bin" / "torchrun", torchrun)
    unset = dict.fromkeys(["PROFILE", "NPROC", "STEPS", "INDEX_URL", "SKIP_INSTALL"])
    return execute(RUN, env=unset | {"VENV": venv.name} | knobs, cwd=tmp_path, status=status)


def test_knobs_reach_pip_morgana_and_torchrun(tmp_path):
    knobs = {"INDEX_URL": "file:///wheels", "PROFILE": "mi300x", "NPROC": 3, "STEPS": 7}
    assert run(tmp_path, f"{REPORT}; echo ddp_mlp_ok", **knobs).stdout.splitlines() == [
        "python3 -m pip install --index-url file:///wheels "
        "rocm[libraries,device-gfx942] torch[device-gfx942] numpy",
        f"7 steps: --standalone --nproc_per_node=3 {RUN.parent}/ddp_mlp.py",
        *3 * ["AMD Instinct MI300X"],
        "ddp_mlp_ok",
        "PASS: trained with DDP on 3 emulated mi300x GPUs",
    ]


@pytest.mark.parametrize(
    ("torchrun", "knobs", "status", "message"),
    [
        ("echo ddp_mlp_ok; exit 3", {}, 3, "the training failed"),
        ("echo no ddp_mlp_ok", {}, 1, "without printing ddp_mlp_ok"),
        ("", {"SKIP_INSTALL": 0}, 2, "set INDEX_URL"),
        ("", {"NPROC": "0"}, 2, "NPROC is '0'"),
        ("", {"STEPS": "many"}, 2, "STEPS is 'many'"),
        ("", {"PROFILE": "mi999"}, 2, "mi999"),
        ("", {"VENV": "elsewhere"}, 1, "no torchrun in elsewhere"),
    ],
)
def test_failures(tmp_path, torchrun, knobs, status, message):
    result = run(tmp_path, torchrun, status, **{"SKIP_INSTALL": 1} | knobs)
    assert message in result.stderr
    assert "PASS" not in result.stdout
