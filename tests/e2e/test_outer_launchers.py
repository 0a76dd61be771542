"""`srun morgana run` and `mpirun morgana run`, where the launcher is outside and hosts are real."""

import json
import os
import pty
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from harness import (
    BUILD,
    INSTALL_TIME_LIMIT,
    MORGANA,
    ROOT,
    execute,
    finish,
    morgana,
    program,
    start,
    wait_until,
)
from hosts import IS_ROOT, Hosts
from runs import variables

pytestmark = pytest.mark.usefixtures("runs")
EXAMPLES = BUILD / "examples"
PLACE = ["RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE", "NODE_RANK"]

# Each rank notes its environment, its host and its GPUs, and waits until all ranks are there.
REPORT = """
{ env; echo HOST=$(uname -n); echo GPUS=$(ls /dev/dri | grep -c render)
  echo DAEMON=$(stat -c %d.%i "$MORGANA_NODE_DIR/daemon-stderr"); } >draft$RANK
mv draft$RANK rank$RANK
until [ $(ls rank* | wc -l) = $WORLD_SIZE ]; do sleep 0.05; done
"""


@pytest.fixture
def hosts(tmp_path, runs):
    made = Hosts(tmp_path)
    try:
        made.bring_up()
        yield made
    finally:
        made.take_down()


@pytest.fixture
def mpirun(hosts, runs):
    """The words that start three tasks: the first two on host2, far from mpirun, and one on host1."""
    morgana("sdk", "install", "openmpi-bin", timeout=INSTALL_TIME_LIMIT)
    options = ["--allow-run-as-root", "--bind-to", "none", "--prtemca", "plm_ssh_agent", hosts.remote_shell()]
    contexts = ["--host", "host2,host2,host1", "--map-by", "seq", "-n", 3]
    yield [*hosts.in_sdk("host1"), "mpirun", *options, *contexts]
    wait_until(lambda: not runs.processes("prted"), "the daemon on host2 has ended", timeout=120)


@pytest.fixture
def slurm(hosts, runs, monkeypatch):
    morgana("sdk", "install", "slurmctld", "slurmd", "slurm-client", timeout=INSTALL_TIME_LIMIT)
    for name, value in hosts.start_slurm().items():
        monkeypatch.setenv(name, str(value))
    yield hosts.in_sdk("host1")
    wait_until(lambda: not runs.processes("slurmstepd"), "Slurm's steps have ended", timeout=120)


@pytest.fixture
def srun(slurm):
    return [*slurm, "srun", "--kill-on-bad-exit", "--nodes=2", "--ntasks=3"]


def reports():
    return [variables(path.read_text().splitlines()) for path in sorted(Path().glob("rank*"))]


def slurm_task(rank, **changes):
    """What srun tells one of five tasks, of which three are on the first host."""
    host = int(rank >= 3)
    task = {"JOB_ID": 12, "STEP_ID": 3, "PROCID": rank, "LOCALID": rank - 3 * host, "NODEID": host}
    step = {"NUM_TASKS": 5, "NUM_NODES": 2, "TASKS_PER_NODE": "3,2", "NODELIST": "gpu[07-08]"} | changes
    names = {f"SLURM_{k}": v for k, v in task.items()} | {f"SLURM_STEP_{k}": v for k, v in step.items()}
    return names | {"MASTER_ADDR": None, "MASTER_PORT": None}


def environment_of_task(env, *flags):
    return variables(morgana("run", *flags, "env", env=env).stdout.splitlines())


@pytest.mark.parametrize("launcher", ["mpirun", pytest.param("srun", marks=pytest.mark.conformance)])
def test_the_tasks_on_a_host_share_a_node_and_all_agree_on_the_rendezvous(request, launcher):
    execute(*request.getfixturevalue(launcher), MORGANA, "run", "-c", REPORT, timeout=300)
    ranks = reports()
    assert [[rank[name] for name in PLACE[:4]] + [rank["GPUS"]] for rank in ranks] == [
        ["0", "3", "0", "2", "2"],
        ["1", "3", "1", "2", "2"],
        ["2", "3", "0", "1", "1"],
    ]
    for name in ("HOST", "DAEMON", "NCCL_HOSTID", "NODE_RANK"):
        assert ranks[0][name] == ranks[1][name] != ranks[2][name]
    heads = {(rank["MASTER_ADDR"], rank["MASTER_PORT"]) for rank in ranks}
    assert heads == {(ranks[0]["HOST"], ranks[0]["MASTER_PORT"])}


@pytest.mark.conformance
@pytest.mark.parametrize("launcher", ["mpirun", "srun"])
def test_training_across_two_hosts(request, launcher):
    command = [MORGANA, "run", "--sdk", "--env", "DDP_STEPS=10", EXAMPLES / "ddp_mlp"]
    assert "ddp_mlp_ok" in execute(*request.getfixturevalue(launcher), *command, timeout=1200).stdout


@pytest.mark.conformance
@pytest.mark.parametrize("launcher", ["mpirun", "srun"])
def test_training_across_two_hosts_through_their_nics(request, launcher):
    flags = ["--sdk", "--nics-per-node", 1, "--env", "DDP_STEPS=10", "--env", "NCCL_DEBUG=INFO"]
    command = [MORGANA, "run", *flags, EXAMPLES / "ddp_mlp"]
    output = execute(*request.getfixturevalue(launcher), *command, timeout=1200).stdout
    assert "ddp_mlp_ok" in output
    assert "via NET/IB/0/GDRDMA" in output


@pytest.mark.conformance
@pytest.mark.parametrize("launcher", ["mpirun", "srun"])
def test_a_real_launchers_tasks_have_one_monitor(request, launcher):
    flags = ["--sdk", "--check", "collectives", "--env", "NCCL_MAX_NCHANNELS=2"]
    command = [MORGANA, "run", *flags, EXAMPLES / "collective_mistakes", "operators_differ"]
    result = execute(*request.getfixturevalue(launcher), *command, timeout=600, status=None)
    assert re.search(r"  rank 2: ncclAllReduce.*max.*\n  ranks 0-1: ncclAllReduce.*sum", result.stderr)
    assert result.returncode != 0


def start_on_both(hosts, *words, second=None):
    """Starts `morgana run` on each host, as srun would. `second` changes the second task's variables."""
    tasks = []
    for rank, changes in enumerate([{}, second or {}]):
        place = slurm_task(rank, NUM_TASKS=2, TASKS_PER_NODE="1(x2)", NODELIST="host[1-2]")
        place |= {"SLURM_LOCALID": 0, "SLURM_NODEID": rank, "MASTER_PORT": 21000, "MORGANA_NIC_KEY": None}
        tasks.append(start(*hosts.enter(f"host{rank + 1}"), MORGANA, "run", *words, env=place | changes))
    return tasks


def verbs_on_both(hosts, scenario, second=None):
    words = ["--sdk", "--nics-per-node", 1, program("verbs"), scenario]
    return [finish(task) for task in start_on_both(hosts, *words, second=second)]


def test_the_nics_of_hosts_that_share_a_home_reach_each_other(hosts):
    for scenario in ("exchanges_with_a_peer", "ends_as_soon_as_it_has_the_peers_word"):
        for result in verbs_on_both(hosts, scenario):
            assert (result.stdout, result.stderr) == (f"{scenario} ok\n", "")
    assert Path("config/morgana/nic-key").stat().st_mode & 0o777 == 0o600
    assert "the peer's process has ended" in verbs_on_both(hosts, "writes_to_a_peer_that_has_ended")[0].stderr


@pytest.mark.parametrize("stranger", [{"MORGANA_NIC_KEY": "the key of another user"}, {"SLURM_JOB_ID": 13}])
def test_a_nic_lets_in_no_other_user_and_no_other_job(hosts, stranger):
    refused = verbs_on_both(hosts, "writes_from_outside_the_job", stranger)[1]
    assert "10.77.0.1:22000: it has another key" in refused.stderr


def start_on_one_host(count, *words):
    step = {"NUM_TASKS": count, "NUM_NODES": 1, "TASKS_PER_NODE": count, "NODELIST": "localhost"}
    places = [slurm_task(rank, **step) | {"SLURM_LOCALID": rank, "SLURM_NODEID": 0} for rank in range(count)]
    return [start(MORGANA, "run", *words, env=place) for place in places]


def test_the_first_task_checks_the_collectives_of_all_hosts(hosts):
    flags = [
        "--sdk",
        "--check",
        "collectives",
        "--env",
        "NCCL_MAX_NCHANNELS=2",
        "--record",
        ".",
        "--run-id",
        "x",
    ]
    first, second = start_on_both(hosts, *flags, EXAMPLES / "collective_mistakes", "counts_differ")
    assert finish(second).stderr.startswith("morgana: the record is in")
    assert "rank 1: ncclAllReduce(count 409598, float32, sum) at main.hip:" in finish(first, status=1).stderr
    [finding] = json.loads(Path("x-task0/findings.json").read_text())["findings"]
    assert (finding["kind"], finding["ranks"]) == ("collective-mismatch", [0, 1])


def test_one_report_has_the_hung_ranks_of_all_tasks_and_all_are_stopped():
    script = 'case $RANK in 2) exec "$0" stream_waits_for_ever;; *) exec "$0" flag_never_set;; esac'
    tasks = start_on_one_host(3, "--sdk", "--hang-timeout", 2, "sh", "-c", script, EXAMPLES / "mistakes")
    first, *others = (finish(task, status=124).stderr for task in tasks)
    lines = re.findall(r"^  (rank \d(?:: .*)?)", first, re.MULTILINE)
    assert lines == ["rank 2", "rank 0", "rank 1: in the same state as rank 0"]
    assert others == 2 * ["morgana: the run was stopped after it had hung for 2 s\n"]


@pytest.mark.conformance
def test_a_task_that_is_slow_is_no_hang_for_the_others(hosts):
    script = 'test $RANK = 0 || timeout 6 sh -c "while :; do :; done"; exec "$0"'
    for task in start_on_both(hosts, "--sdk", "--hang-timeout", 2, "sh", "-c", script, EXAMPLES / "ddp_mlp"):
        assert "morgana" not in finish(task).stderr


@pytest.mark.conformance
def test_the_first_task_stays_for_those_that_wait_for_its_rank():
    """The example's last rank is the one that stops early, so the two change places."""
    words = [
        "--sdk",
        "--check",
        "collectives",
        "--hang-timeout",
        3,
        "sh",
        "-c",
        'RANK=$((1 - RANK)) exec "$@"',
        "sh",
    ]
    first, second = start_on_one_host(2, *words, EXAMPLES / "collective_mistakes", "one_rank_stops_early")
    report = finish(first, status=124).stderr
    assert "rank 1 never called collective 3 of communicator 1" in report
    assert "for collective 3 of communicator 1: ncclAllReduce(count 32," in report
    finish(second, status=124)


@pytest.mark.parametrize(
    "stranger",
    [
        {"SLURM_JOB_ID": 13},
        pytest.param({"MORGANA_NIC_KEY": "the key of another user"}, marks=pytest.mark.conformance),
    ],
)
def test_the_monitor_lets_in_no_other_user_and_no_other_job(hosts, stranger):
    words = ["--sdk", "--hang-timeout", 2, EXAMPLES / "mistakes", "flag_never_set"]
    first, second = (
        finish(task, status=124).stderr for task in start_on_both(hosts, *words, second=stranger)
    )
    assert "rank 1: never heard from" in first
    assert "rank 1, process" in second
    assert "rank 1, process" not in first


def test_a_key_that_others_can_read_is_refused():
    key = Path("config/morgana/nic-key")
    key.parent.mkdir(parents=True)
    key.write_text("a secret that is long enough")
    key.chmod(0o644)
    result = morgana("run", "--nics-per-node", 1, "true", env=slurm_task(0, NODELIST="localhost"), status=1)
    assert "nic-key must be yours alone" in result.stderr


@pytest.mark.conformance
def test_the_example_job_passes_on_a_real_slurm(slurm):
    submit = ["env", f"CHECKOUT={ROOT}", "sbatch", "--wait", "--parsable", "--no-requeue"]
    result = execute(*slurm, *submit, ROOT / "examples/slurm/job.sbatch", timeout=3000, status=None)
    job = result.stdout.strip()
    assert result.returncode == 0, "".join(path.read_text() for path in Path().glob(f"*-{job}.err"))
    output = Path(f"test-{job}.out").read_text()
    assert "33554432 bytes" in output
    assert "all_to_all_ok" in output
    assert "rank 7 of 8" in output
    assert not Path("tests-failed").exists()
    [suite] = ElementTree.parse(f"junit-{job}.xml").getroot()
    assert [suite.get("tests"), suite.get("failures")] == ["2", "0"]


def test_the_daemon_outlives_the_task_that_started_it_and_ends_with_the_last(runs):
    tasks = []
    for rank in range(3):
        tasks.append(start(MORGANA, "run", "-c", "echo in; read -r _", env=slurm_task(rank), stdin=-1))
        assert tasks[-1].stdout.readline() == "in\n"
    [daemon] = runs.processes("morgana-node")

    def ranks_of_each_run():
        return [[rank["rank"] for rank in run["nodes"][0]["ranks"]] for run in runs.listing()]

    wait_until(lambda: ranks_of_each_run() == [[0, 1, 2]], "one run has all three ranks")
    assert "other GPUs" in morgana("run", "--profile", "mi300x", "true", env=slurm_task(1), status=1).stderr
    for task in tasks:
        assert runs.processes("morgana-node") == [daemon]
        finish(task, input="\n")
    assert runs.leftovers() == []


@pytest.mark.parametrize(
    ("hosts_list", "head"),
    [("gpu[07-08]", "gpu07"), ("a-1,b[2-3]", "a-1"), ("r[2,5]n[10-11]-ib,z", "r2n10-ib")],
)
def test_the_head_is_the_first_of_slurms_hosts(hosts_list, head):
    assert environment_of_task(slurm_task(4, NODELIST=hosts_list))["MASTER_ADDR"] == head


def test_a_task_can_start_several_ranks():
    task = slurm_task(4, TASKS_PER_NODE="3(x1),2(x4)")
    flags = ["--nproc-per-node", 2, "--record", ".", "--run-id", "x", "--clear-env-vars"]
    script = "echo $SLURM_PROCID " + " ".join(f"${name}" for name in PLACE)
    output = morgana("run", *flags, "-c", script, env=task).stdout
    assert sorted(output.splitlines()) == ["[8] 4 8 10 2 4 1", "[9] 4 9 10 3 4 1"]
    assert json.loads(Path("x-task4/summary.json").read_text())["launcher"] == "srun"


def test_each_step_has_its_own_port_unless_the_user_exports_one():
    ports = {environment_of_task(slurm_task(0) | {"SLURM_STEP_ID": step})["MASTER_PORT"] for step in (0, 1)}
    assert len(ports) == 2
    seen = environment_of_task(slurm_task(0) | {"MASTER_ADDR": "head-ib", "MASTER_PORT": 29500})
    assert [seen["MASTER_ADDR"], seen["MASTER_PORT"]] == ["head-ib", "29500"]


def test_a_batch_script_or_a_lone_task_starts_its_own_ranks():
    batch = {"SLURM_JOB_ID": 12, "SLURM_PROCID": 0, "SLURM_NTASKS": 8}
    for env in (batch, slurm_task(0, NUM_TASKS=1)):
        assert morgana("run", "--num-nodes", 2, "-c", "echo $WORLD_SIZE", env=env).stdout.count("] 2\n") == 2


@pytest.mark.parametrize(
    ("jobs", "has_terminal", "world_size"),
    [("-m", True, "1"), ("+m", True, "5"), ("-m", False, "5")],
    ids=["srun --pty bash", "srun --pty script", "srun from such a shell"],
)
def test_what_is_typed_in_the_shell_of_srun_pty_is_no_task(jobs, has_terminal, world_size):
    """With -m the shell gives each command a process group, as an interactive one does."""
    script = f'set {jobs}; export SLURM_TASK_PID=$$; "$0" run printenv WORLD_SIZE; exit'
    keyboard, terminal = pty.openpty()
    options = {"stdin": terminal} if has_terminal else {}
    env = slurm_task(0) | {"SLURM_PTY_PORT": 40000}
    result = execute("bash", "-c", script, MORGANA, env=env, start_new_session=True, **options)
    os.close(keyboard)
    os.close(terminal)
    assert result.stdout.strip() == world_size


@pytest.mark.conformance
def test_the_shell_of_a_real_srun_pty_starts_its_own_ranks_and_further_steps(slurm):
    keyboard, terminal = pty.openpty()
    show = f"'{MORGANA}' run printenv WORLD_SIZE"
    os.write(keyboard, f"{show} >alone; srun --overlap -n 3 {show} >step </dev/null; exit\n".encode())
    execute(*slurm, "srun", "-n", 4, "--pty", "bash", "--norc", stdin=terminal, stdout=terminal, timeout=300)
    assert [Path(name).read_text().split() for name in ("alone", "step")] == [["1"], ["3"] * 3]


@pytest.mark.parametrize("kind", ["link", "open to all", "another user's"])
def test_the_parts_of_a_trace_go_into_no_directory_that_others_control(kind):
    parts, kept = Path("t.json.parts-slurm-12.3"), Path("documents/task000000/thesis")
    kept.parent.mkdir(parents=True)
    kept.touch()
    if kind == "link":
        parts.symlink_to("documents")
    else:
        Path("documents").rename(parts).chmod(0o777 if kind == "open to all" else 0o755)
    if kind == "another user's":
        if not IS_ROOT:
            pytest.skip("only root can act as another user")
        os.chown(parts, 65534, 65534)
    result = morgana("run", "--trace", "t.json", "touch", "ran", env=slurm_task(0), status=1)
    assert "is not a directory that only you can write to" in result.stderr
    assert [str(path.relative_to(parts)) for path in parts.rglob("*")] == ["task000000", "task000000/thesis"]
    assert not Path("ran").exists()


def test_tasks_that_ask_for_different_gpus_do_not_share_a_node(runs):
    flags = ["--profile", "strix-halo", "--gtt"]
    first = runs.start(*flags, "8G", "sleep", 600, sleepers=1, env=slurm_task(0))
    assert "other GPUs" in morgana("run", *flags, "16G", "true", env=slurm_task(1), status=1).stderr
    morgana("run", *flags, "8G", "true", env=slurm_task(1))
    first.terminate()
    finish(first, status=143)


def test_what_cannot_work_under_a_launcher_is_refused():
    assert "srun has already" in morgana("run", "-n", 2, "true", env=slurm_task(0), status=2).stderr
    assert "--num-nodes" in morgana("run", "--num-nodes", 3, "true", env=slurm_task(0), status=2).stderr
    assert "run it once" in morgana("suite", "suite.json", env=slurm_task(0), status=2).stderr
    assert "do not agree" in morgana("run", "true", env=slurm_task(4, TASKS_PER_NODE="3"), status=1).stderr
