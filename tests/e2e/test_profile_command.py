"""`morgana profile`."""

import json
from pathlib import Path

import pytest
from harness import morgana

pytestmark = pytest.mark.usefixtures("runs")


def names():
    return json.loads(morgana("profile", "list", "--json").stdout)


def show(name):
    return json.loads(morgana("profile", "show", name).stdout)


def shape(*flags):
    report = json.loads(morgana("run", "--json", *flags, "true").stderr)
    return report["num_nodes"], report["gpus_per_node"], report["vram_bytes"]


def test_a_profile_carries_its_counts_from_creation_to_deletion():
    assert {"mi300x", "mi350x", "mi355x"} <= set(names())
    morgana(
        "profile", "create", "pod", "--base", "mi300x", "--num-nodes", 2, "--gpus-per-node", 4, "--vram", "8G"
    )
    assert names()[-1] == "pod"
    assert morgana("profile", "list").stdout.splitlines()[-1].split()[:5] == [
        "pod",
        "gfx942",
        "8.0",
        "GiB",
        "2x4",
    ]
    assert shape("--profile", "pod") == (2, 4, 8 << 30)
    assert [show("pod")[field] for field in ("num_nodes", "gpus_per_node")] == [2, 4]
    assert shape("--profile", "POD", "--num-nodes", 1, "--gpus-per-node", 2, "--vram", "1G") == (
        1,
        2,
        1 << 30,
    )
    assert json.loads(morgana("profile", "delete", "pod", "--json").stdout)["name"] == "pod"
    assert "pod" not in names()


def test_what_show_prints_can_be_imported():
    original = show("mi355x")
    Path("my gpu.json").write_text(json.dumps(original | {"name": "copy"}))
    morgana("profile", "import", "my gpu.json")
    morgana("profile", "import", "-", "--name", "piped", input=json.dumps(original))
    assert [show("copy"), show("piped")] == [original | {"name": "copy"}, original | {"name": "piped"}]


def test_no_profile_is_overwritten_or_hidden():
    morgana("profile", "create", "mine", "--gpus-per-node", 2)
    assert "exists" in morgana("profile", "create", "Mine", status=1).stderr
    assert show("mine")["gpus_per_node"] == 2
    assert "taken" in morgana("profile", "create", "mi300x", status=1).stderr
    assert "built in" in morgana("profile", "delete", "-f", "mi300x", status=1).stderr


def test_a_file_that_was_put_among_the_profiles_is_used_and_can_be_deleted(tmp_path):
    file = tmp_path / "config/morgana/profiles/MI300X.json"
    file.parent.mkdir(parents=True)
    file.write_text('{"version": 1, "base": "mi300x", "vram": "1G"}')
    assert [name for name in names() if name.lower() == "mi300x"] == ["MI300X"]
    assert show("mi300x")["vram"] == "1GiB"
    morgana("profile", "delete", "mi300x")
    assert show("mi300x")["vram"] == "196592MiB"


def test_mistakes():
    assert "cannot name a profile" in morgana("profile", "create", "../x", status=2).stderr
    assert "mi350x" in morgana("profile", "delete", "nope", status=2).stderr
    morgana("profile", "delete", "--force", "nope")
    assert "takes one PROFILE" in morgana("profile", "show", status=2).stderr
    assert "stdin:2" in morgana("profile", "import", "-", input='{"version": 1,\n"x": 1}', status=2).stderr


@pytest.mark.parametrize(
    ("target", "message"),
    [("gfx1030", "must be one that morgana emulates"), ("gfx942", 'use "base": "mi300x"')],
)
def test_a_target_that_could_not_run_is_refused(target, message):
    Path("gpu.json").write_text(f'{{"version": 1, "base": "mi350x",\n"target": "{target}"}}')
    stderr = morgana("run", "--profile", "gpu.json", "true", status=2).stderr
    assert 'gpu.json:2: "target"' in stderr
    assert message in stderr


def test_a_target_may_be_in_capitals():
    Path("gpu.json").write_text('{"version": 1, "base": "mi210", "target": "GFX90A"}')
    assert show("gpu.json")["target"] == "gfx90a"


def test_a_broken_profile_is_listed_as_such_and_can_be_deleted():
    path = json.loads(morgana("profile", "create", "mine", "--json").stdout)["path"]
    Path(path).write_text("{")
    assert "broken" in morgana("profile", "list").stdout.splitlines()[-1]
    morgana("profile", "delete", "mine")
    assert not Path(path).exists()
