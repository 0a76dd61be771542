"""`morgana run -l`, with the real Open MPI and the real torchrun."""

import os
from pathlib import Path

import pytest
from harness import BUILD, INSTALL_TIME_LIMIT, framework_python, morgana
from runs import by_rank, environments, write_script

pytestmark = pytest.mark.usefixtures("runs")

SUM_OF_RANKS = """
import os, torch, torch.distributed as dist
dist.init_process_group("gloo")
ranks = torch.tensor(dist.get_rank())
dist.all_reduce(ranks)
os.write(1, f"{dist.get_rank()} on {os.environ['MORGANA_NODE_DIR'][-5:]}: {ranks}\\n".encode())
dist.destroy_process_group()
"""


@pytest.fixture
def mpirun():
    morgana("sdk", "install", "openmpi-bin", "python3-pytest", timeout=INSTALL_TIME_LIMIT)
    return "mpirun"


@pytest.fixture
def torchrun(monkeypatch):
    directory = Path(framework_python("torch")).parent
    monkeypatch.setenv("PATH", f"{directory}:{os.environ['PATH']}")
    return "torchrun"


@pytest.fixture(params=["mpirun", pytest.param("torchrun", marks=pytest.mark.conformance)])
def launcher(request):
    return request.getfixturevalue(request.param)


def launch(launcher, *arguments, **options):
    return morgana("run", "--sdk", "-l", launcher, *arguments, timeout=600, **options)


def test_ranks_get_their_place_their_node_and_the_users_settings(launcher):
    settings = {"ROCSHMEM_LAUNCHER": launcher, "ROCSHMEM_HEAP_SIZE": "536870912", "UCX_TLS": "sm, self"}
    ranks = environments("--sdk", "-n", 4, "--num-nodes", 2, env=settings, timeout=600)
    places = [[rank[name] for name in ("RANK", "LOCAL_RANK", "NODE_RANK", "WORLD_SIZE")] for rank in ranks]
    assert ["".join(place) for place in places] == ["0004", "1104", "2014", "3114"]
    assert [Path(rank["MORGANA_NODE_DIR"]).name for rank in ranks] == ["node0", "node0", "node1", "node1"]
    assert all(settings.items() <= rank.items() for rank in ranks)
    own_variable = {"mpirun": "OMPI_COMM_WORLD_RANK", "torchrun": "ROLE_RANK"}[launcher]
    assert [rank[own_variable] for rank in ranks] == ["0", "1", "2", "3"]


@pytest.mark.parametrize(("setting", "size"), [("", 2), ("WORLD_SIZE=16", 16)])
def test_the_ranks_of_a_scripts_own_mpirun_do_not_all_inherit_rank_0(mpirun, setting, size):
    report = "echo $RANK $LOCAL_RANK $WORLD_SIZE $LOCAL_WORLD_SIZE $(RANK=0 printenv RANK)"
    script = f"{setting} mpirun --allow-run-as-root --oversubscribe -n 2 bash -c '{report}'"
    lines = morgana("run", "--sdk", "-c", script, timeout=600).stdout.splitlines()
    assert sorted(lines) == [f"0 0 {size} 2 0", f"1 1 {size} 2 0"]


def test_a_python_file_gets_its_arguments_intact_and_a_gpu_for_each_process(launcher):
    Path("my script.py").write_text(
        "import glob, sys; print(len(glob.glob('/dev/dri/renderD*')), sys.argv[1:])"
    )
    words = ["a b", "it's", '"', ":", "-n", "${local_rank}", "", "x\ny"]
    result = launch(launcher, "-n", 3, "my script.py", *words)
    assert by_rank(result.stdout) == {rank: [f"3 {words}"] for rank in range(3)}


def test_a_line_for_the_shell(launcher):
    Path("tests").mkdir()
    Path("tests/test_it.py").write_text(
        "import os\ndef test_size(): assert os.environ['WORLD_SIZE'] == '2'\n"
    )
    ranks = by_rank(
        launch(launcher, "-n", 2, "--record", ".", "--run-id", "x", "-c", "pytest tests/ -v").stdout
    )
    assert all("1 passed" in ranks[rank][-1] for rank in (0, 1))
    assert Path("x/raw/rank-1.out").read_text().splitlines() == ranks[1]


@pytest.mark.parametrize(
    ("ending", "status", "message"),
    [("exit 7", 7, "exited with status 7"), ("kill -9 $$", 137, "was killed by SIGKILL")],
)
def test_the_exit_status_is_the_failing_ranks(launcher, ending, status, message):
    result = launch(launcher, "-n", 2, "-c", f"[ $RANK = 0 ] && exec sleep 600; {ending}", status=status)
    assert result.stderr.endswith(f"morgana: rank 1 {message}\n")


def test_one_launched_process_has_no_prefix_and_a_missing_command_is_named(launcher):
    assert launch(launcher, "echo", "alone").stdout == "alone\n"
    assert "no-such-program" in launch(launcher, "-n", 2, "no-such-program", status=127).stderr


@pytest.mark.parametrize(("name", "remedy"), [("mpirun", "openmpi-bin"), ("torchrun", "pip install torch")])
def test_a_missing_launcher_is_named_with_how_to_get_it(name, remedy):
    stderr = morgana("run", "-l", name, "-n", 2, "true", env={"PATH": "/nonexistent"}, status=1).stderr
    assert name in stderr
    assert remedy in stderr


def test_mpirun_adds_no_words_of_its_own_and_binds_to_no_core(mpirun):
    result = launch(mpirun, "-n", 1, "grep", "Cpus_allowed:", "/proc/self/status")
    assert result.stderr == ""
    assert result.stdout in Path("/proc/self/status").read_text()


def test_rocshmem_launcher_counts_only_with_n():
    morgana("run", "true", env={"ROCSHMEM_LAUNCHER": "other"})
    assert (
        "ROCSHMEM_LAUNCHER"
        in morgana("run", "-n", 2, "true", env={"ROCSHMEM_LAUNCHER": "other"}, status=2).stderr
    )


def test_a_launcher_that_fails_by_itself_is_named(tmp_path):
    write_script(tmp_path / "bin" / "mpirun", "echo no slots >&2; exit 213")
    stderr = morgana("run", "-n", 2, "true", env={"PATH": tmp_path / "bin"}, status=213).stderr
    assert stderr == "no slots\nmorgana: mpirun exited with status 213\n"


@pytest.mark.conformance
def test_training_under_a_launcher(launcher):
    assert "[0] ddp_mlp_ok" in launch(launcher, "-n", 2, BUILD / "examples" / "ddp_mlp").stdout


@pytest.mark.conformance
@pytest.mark.parametrize(("nodes", "option", "total"), [(1, "--standalone", 1), (2, "--nnodes=2", 6)])
def test_the_users_own_torchrun_needs_no_wiring(torchrun, nodes, option, total):
    Path("sum.py").write_text(SUM_OF_RANKS)
    command = [torchrun, option, "--nproc_per_node=2", "sum.py"]
    output = morgana("run", "--sdk", "--num-nodes", nodes, "--gpus-per-node", 2, *command, timeout=600).stdout
    lines = sorted(line.split("] ")[-1] for line in output.splitlines())
    assert lines == [f"{rank} on node{rank // 2}: {total}" for rank in range(2 * nodes)]


@pytest.mark.conformance
def test_torch_distributed_under_l_torchrun(torchrun):
    Path("sum.py").write_text(SUM_OF_RANKS)
    assert by_rank(launch(torchrun, "-n", 2, "sum.py").stdout) == {0: ["0 on node0: 1"], 1: ["1 on node0: 1"]}
