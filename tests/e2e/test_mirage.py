"""morgana under the name of AMD's mirage."""

import json

import pytest
from harness import MORGANA, execute
from runs import by_rank


@pytest.fixture
def mirage(runs, tmp_path):
    (tmp_path / "mirage").symlink_to(MORGANA)
    return lambda line, *command, **options: execute(tmp_path / "mirage", *line.split(), *command, **options)


@pytest.mark.parametrize(
    "line",
    [
        "run --profile mi350x --gpus-per-node 2 --env DDP_STEPS=50 --",
        "-vv run --gpus-per-node 2 --env DDP_STEPS=50 --exec-mode functional --attach --clear-env-vars --",
        "--gpus-per-node 2 --in-process --env DDP_STEPS=50 --workdir / --",
    ],
)
def test_its_run_lines(mirage, line):
    assert mirage(line, "sh", "-c", "echo $DDP_STEPS $(ls /dev/dri | grep -c renderD)").stdout == "50 2\n"


def test_its_variables(mirage):
    result = mirage("run --num-nodes 2 --nproc_per_node 2 -- printenv MIRAGE_RANK")
    assert by_rank(result.stdout) == {0: ["0"], 1: ["0"], 2: ["1"], 3: ["1"]}


@pytest.mark.parametrize(
    "option",
    [
        "--emulator rocjitsu",
        "--config cfg.json",
        "--option a=1",
        "-o a=1",
        "--plugin race",
        "--hack update-gcc-via-ppa",
        "--exec-mode clocked",
    ],
)
def test_an_option_without_meaning_is_refused_by_name(mirage, option):
    for verb in ("run", ""):
        result = mirage(f"{verb} {option} -- echo ran", status=2)
        assert result.stdout == ""
        assert result.stderr.startswith(f"morgana: {option.split()[0]} ")
        assert "no meaning" in result.stderr


@pytest.mark.parametrize("verb", ["emulators", "topology", "agent", "state", "cleanup", "paths", "about"])
def test_a_command_without_meaning_is_refused_by_name(mirage, verb):
    assert f"'{verb}' has no meaning" in json.loads(mirage(f"--json {verb} list", status=2).stderr)["error"]


def test_other_commands_are_morganas(mirage):
    assert "mi350x" in json.loads(mirage("--json profile list").stdout)
    assert "--emulator" not in mirage("run --help").stdout
    assert "--daemon" in mirage("run --attach --in-process -- true", status=2).stderr
