"""`morgana run`: its options, the environment and streams of its ranks, and its exit status."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from harness import BUILD, MORGANA, execute, finish, morgana, program, start
from runs import by_rank, environments, variables, write_script

pytestmark = pytest.mark.usefixtures("runs")


def environment_of(*arguments, **options):
    return variables(morgana("run", *arguments, "--", "env", **options).stdout.splitlines())


def gpu_count(*flags):
    script = "import glob; print(len(glob.glob('/dev/dri/renderD*')))"
    output = morgana("run", *flags, "--", sys.executable, "-c", script).stdout
    return {int(line.split()[-1]) for line in output.splitlines()}


@pytest.mark.parametrize("flag", ["--nproc-per-node", "--nproc_per_node"])
def test_ranks_know_their_place(flag):
    ranks = environments("--num-nodes", 2, flag, 3, env={"RANK": 77, "MASTER_ADDR": "stale"})
    names = ["RANK", "LOCAL_RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE", "NODE_RANK", "MIRAGE_RANK"]
    assert [" ".join(rank[name] for name in names) for rank in ranks] == [
        "0 0 6 3 0 0",
        "1 1 6 3 0 0",
        "2 2 6 3 0 0",
        "3 0 6 3 1 1",
        "4 1 6 3 1 1",
        "5 2 6 3 1 1",
    ]
    heads = {(rank[f"{p}_ADDR"], rank[f"{p}_PORT"]) for rank in ranks for p in ("MASTER", "MIRAGE_HEAD")}
    assert heads == {("127.0.0.1", ranks[0]["MASTER_PORT"])}
    for name in ("NCCL_HOSTID", "MORI_NODE_ID", "MORGANA_NODE_DIR"):
        assert [rank[name] == ranks[0][name] for rank in ranks] == [True] * 3 + [False] * 3


# Listens on the interface that rocSHMEM is told to use, and prints the address at which it reaches itself.
REACH_OWN_INTERFACE = """
import ctypes, os, socket
class Interface(ctypes.Structure): pass
Interface._fields_ = [("next", ctypes.POINTER(Interface)), ("name", ctypes.c_char_p),
                      ("flags", ctypes.c_uint), ("address", ctypes.POINTER(ctypes.c_ubyte * 8))]
libc, first = ctypes.CDLL(None), ctypes.POINTER(Interface)()
assert libc.getifaddrs(ctypes.byref(first)) == 0
entry = first
while entry[0].name != os.environb[b"ROCSHMEM_BOOTSTRAP_SOCKET_IFNAME"]:
    entry = entry[0].next
with socket.create_server((socket.inet_ntoa(bytes(entry[0].address[0][4:])), 0)) as server:
    print(socket.create_connection(server.getsockname()).getpeername()[0])
libc.freeifaddrs(first)
"""


def test_each_node_has_an_address_of_its_own_for_rocshmem():
    result = morgana(
        "run", "--num-nodes", 2, "--nproc-per-node", 2, sys.executable, "-c", REACH_OWN_INTERFACE
    )
    assert by_rank(result.stdout) == {0: ["127.0.0.1"], 1: ["127.0.0.1"], 2: ["127.0.0.2"], 3: ["127.0.0.2"]}


TAKE_ALL_PORTS_BUT_ONE = """
import resource, socket, subprocess, sys
resource.setrlimit(resource.RLIMIT_NOFILE, (10000, 10000))
taken = [socket.create_server(("", port)) for port in range(20000, 29000) if port != 24680]
sys.exit(subprocess.call(sys.argv[1:]))
"""
CROWDED = ("unshare", "--map-root-user", "--net", sys.executable, "-c", TAKE_ALL_PORTS_BUT_ONE)


def test_the_master_port_is_free():
    assert execute(*CROWDED, MORGANA, "run", "printenv", "MASTER_PORT").stdout == "24680\n"


def test_a_port_that_another_users_run_has_yet_to_bind_is_not_free(tmp_path):
    as_another_user = ("env", f"XDG_RUNTIME_DIR={tmp_path}", MORGANA, "run", "true")
    assert "no port is free" in execute(*CROWDED, MORGANA, "run", *as_another_user, status=1).stderr


def test_env_sets_variables_but_not_a_ranks_place():
    settings = ["A=one two", "B==", "EMPTY=", "RANK=5", "MASTER_PORT=1234", "A=last"]
    result = morgana("run", *(f"--env={setting}" for setting in settings), "env", env={"A": "outer"})
    seen = variables(result.stdout.splitlines())
    assert [seen[name] for name in ("A", "B", "EMPTY", "RANK")] == ["last", "=", "", "0"]
    assert seen["MASTER_PORT"] == seen["MIRAGE_HEAD_PORT"] == "1234"
    assert result.stderr == "morgana: --env RANK has no effect: morgana sets it for each rank\n"


def test_clear_env_vars_keeps_only_what_a_process_needs():
    seen = environment_of("--clear-env-vars", "--env", "GIVEN=1", env={"AMBIENT": 1, "LANG": "C"})
    assert "AMBIENT" not in seen
    assert [seen["GIVEN"], seen["LANG"], seen["PATH"]] == ["1", "C", os.environ["PATH"]]
    assert preloaded(seen) == ["libmorgana.so"]


def preloaded(environment):
    """A library with a space in its path is named through a link, which goes with the run."""
    return [Path(path).name for path in environment["LD_PRELOAD"].split(":")]


def test_it_adds_to_ld_preload_once():
    assert preloaded(environment_of(env={"LD_PRELOAD": "libm.so.6"})) == ["libm.so.6", "libmorgana.so"]
    assert preloaded(environment_of("--env", "LD_PRELOAD=libm.so.6")) == ["libm.so.6", "libmorgana.so"]
    assert preloaded(environment_of("--", MORGANA, "run")) == ["libmorgana.so"]


def test_defaults_yield_to_the_user():
    interfaces = [f"{library}_SOCKET_IFNAME" for library in ("NCCL", "GLOO", "ROCSHMEM_BOOTSTRAP", "MORI")]
    defaults = environment_of(env=dict.fromkeys(interfaces))
    assert [defaults[name] for name in interfaces] == ["lo"] * 4
    assert environment_of(env={"NCCL_SOCKET_IFNAME": "eth9"})["NCCL_SOCKET_IFNAME"] == "eth9"
    assert environment_of("--env", "GLOO_SOCKET_IFNAME=eth9")["GLOO_SOCKET_IFNAME"] == "eth9"


def test_threads_and_verbosity_reach_the_library():
    seen = environment_of("--threads", 3, "-v", "--clear-env-vars")
    assert [seen["MORGANA_THREADS"], seen["MORGANA_VERBOSE"]] == ["3", "1"]
    assert "back end" in morgana("-vv", "run", "true").stderr
    assert morgana("run", "true").stderr == ""


def test_there_is_a_gpu_for_each_process_unless_told_otherwise():
    assert gpu_count() == {1}
    assert gpu_count("--nproc-per-node", 3) == {3}
    assert gpu_count("--nproc-per-node", 3, "--gpus-per-node", 2) == {2}


def test_workdir(tmp_path):
    write_script(tmp_path / "a b" / "here", 'pwd -P; echo "$PWD"')
    assert morgana("run", "--workdir", "a b", "--", "./here").stdout == f"{tmp_path}/a b\n" * 2
    assert "nowhere" in morgana("run", "--workdir", "nowhere", "--", "true", status=1).stderr


def test_arguments_arrive_intact():
    words = ["a b", "", "it's", '"', "--json", "$HOME", "--"]
    expected = "".join(f"<{word}>" for word in words)
    assert morgana("run", "printf", "<%s>", *words).stdout == expected
    assert morgana("run", "-c", "printf '<%s>'", *words).stdout == expected


def test_an_installation_with_spaces_in_its_path(tmp_path):
    for part in ("bin/morgana", "lib/libmorgana.so"):
        (tmp_path / "my tools" / part).parent.mkdir(parents=True)
        shutil.copy(BUILD / part, tmp_path / "my tools" / part)
    assert "renderD" in execute(tmp_path / "my tools/bin/morgana", "run", "ls", "/dev/dri").stdout
    (tmp_path / "my tools/lib/libmorgana.so").unlink()
    assert "libmorgana.so" in execute(tmp_path / "my tools/bin/morgana", "run", "true", status=1).stderr


def test_one_process_has_the_streams_themselves(tmp_path):
    with (tmp_path / "out").open("w") as file:
        morgana("run", "-c", "cat; readlink /proc/self/fd/1", input="no newline ", stdout=file)
    assert (tmp_path / "out").read_text() == f"no newline {tmp_path}/out\n"


def test_several_processes_get_prefixes_on_separate_streams():
    script = "cat; printf 'in '; sleep 0.05; echo pieces; echo trouble >&2; printf unfinished"
    result = morgana("run", "--nproc-per-node", 2, "-c", script, input="for no rank\n")
    assert by_rank(result.stdout) == {rank: ["in pieces", "unfinished"] for rank in (0, 1)}
    assert by_rank(result.stderr) == {rank: ["trouble"] for rank in (0, 1)}


def test_long_lines_from_both_streams_do_not_mix():
    script = (
        "import os, sys\n"
        "for _ in range(100):\n"
        "    print(os.environ['RANK'] * 9000)\n"
        "    print('e' * 9000, file=sys.stderr)\n"
    )
    result = morgana("run", "--nproc-per-node", 3, sys.executable, "-c", script, stderr=subprocess.STDOUT)
    expected = {rank: [str(rank) * 9000] * 100 + ["e" * 9000] * 100 for rank in range(3)}
    assert {rank: sorted(lines) for rank, lines in by_rank(result.stdout).items()} == expected


def test_output_that_cannot_be_written_fails_the_run():
    with Path("/dev/full").open("w") as full:
        result = morgana("run", "--record", "logs", "echo", "result", stdout=full, status=1)
    assert result.stderr.count("cannot write the ranks' output: No space left") == 1


def test_a_reader_that_leaves_ends_the_run():
    process = start(MORGANA, "run", "--nproc-per-node", 2, "yes")
    assert process.stdout.readline().endswith("] y\n")
    process.stdout.close()
    assert process.wait(60) == 141


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        (["true"], 0, ""),
        (["sh", "-c", "exit 42"], 42, ""),
        (["sh", "-c", "kill -SEGV $$"], 139, "was killed by SIGSEGV"),
        (["no-such-program"], 127, "no-such-program: command not found"),
        (["/etc/passwd"], 126, "cannot run /etc/passwd"),
    ],
)
def test_the_exit_status_is_the_workloads(ranks, command, status, message):
    stderr = morgana("run", "--nproc-per-node", ranks, "--", *command, status=status).stderr
    assert message in stderr
    assert stderr.count("\n") <= 1


def test_the_first_failing_rank_decides_and_the_others_are_stopped():
    script = "trap '' TERM; touch ready$RANK; if [ $RANK = 0 ]; then exec sleep 600; fi;"
    script += "until [ -e ready0 ]; do sleep 0.01; done; exit 7"
    result = morgana("run", "--nproc-per-node", 2, "-c", script, status=7)
    assert result.stderr == "morgana: rank 1 exited with status 7\n"


def test_a_rank_that_succeeds_early_stops_nobody():
    result = morgana("run", "--nproc-per-node", 2, "-c", "[ $RANK = 0 ] || { sleep 0.3; echo late; }")
    assert result.stdout == "[1] late\n"


def test_timeout():
    assert "time limit of 1 s" in morgana("run", "--timeout", 1, "sleep", 600, status=124).stderr


def test_json_reports_on_stderr():
    flags = ["--profile", "MI300X", "--vram", "16G", "--nproc-per-node", 2]
    result = morgana(
        "--json", "run", *flags, "-c", "[ $RANK = 0 ] && exec sleep 600; echo x; exit 3", status=3
    )
    assert result.stdout == "[1] x\n"
    report = json.loads(result.stderr)
    expected = {"version": 1, "profile": "mi300x", "vram_bytes": 16 << 30, "gpus_per_node": 2}
    expected |= {"world_size": 2, "outcome": "failed", "exit_status": 3}
    assert {key: report[key] for key in expected} == expected
    assert report["ranks"] == [
        {"rank": 0, "node": 0, "exit_status": 143, "signal": "SIGTERM"},
        {"rank": 1, "node": 0, "exit_status": 3, "signal": None},
    ]
    assert "not found" in json.loads(morgana("run", "--json", "nope", status=127).stderr)["error"]
    assert "mi350x" in json.loads(morgana("run", "--json", "--profile=x", "true", status=2).stderr)["error"]


def test_a_mistake_before_json_is_reported_in_json():
    for arguments in ("run --threads 0 --json -- true", "ps --wave --json", "sdk list --json"):
        assert json.loads(morgana(*arguments.split(), status=2).stderr)["error"]
    for arguments in ("run --threads 0 -- true --json", "run --profile x true --json"):
        assert morgana(*arguments.split(), status=2).stderr.startswith("morgana: ")


@pytest.mark.parametrize(
    ("arguments", "mentions"),
    [
        ("rn -- true", ["'rn'", "run", "sdk"]),
        ("", ["run", "sdk"]),
        ("run", ["no command"]),
        ("run --gpu-per-node 2 -- true", ["'--gpu-per-node'", "--gpus-per-node"]),
        ("run -x -- true", ["'-x'", "--profile"]),
        ("run --profile mi9000 -- true", ["'mi9000'", "mi300x", "mi350x"]),
        ("run --profile -- true", ["--profile needs a value"]),
        ("run --workdir= -- true", ["--workdir needs a value"]),
        ("suite suite.json --junit=", ["--junit needs a value"]),
        ("run -l", ["--launcher needs a value"]),
        ("run --sdk=yes -- true", ["--sdk takes no value"]),
        ("run --gpus-per-node 0 -- true", ["'0'", "1 to 64"]),
        ("run --gpus-per-node 65 -- true", ["'65'", "1 to 64"]),
        ("run --nproc-per-node two -- true", ["--nproc-per-node", "'two'"]),
        ("run --nproc-per-node 65 -- true", ["--gpus-per-node"]),
        ("run --num-nodes -1 -- true", ["--num-nodes", "'-1'"]),
        ("run --num-nodes 4294967297 -- true", ["--num-nodes"]),
        ("run --num-nodes 256 --nproc-per-node 64 -- true", ["4096"]),
        ("run --threads 1.5 -- true", ["--threads", "'1.5'"]),
        ("run --vram lots -- true", ["'lots'", "16G"]),
        ("run --env NOVALUE -- true", ["NAME=VALUE", "'NOVALUE'"]),
        ("run --env MORGANA_SIMD=sse -- true", ["'sse'", "avx2", "portable"]),
        ("run --env MASTER_PORT=65536 -- true", ["MASTER_PORT", "'65536'"]),
        ("run --daemon --in-process -- true", ["--daemon", "--in-process"]),
        ("run -l horovod -- true", ["'horovod'", "mpirun", "torchrun"]),
        ("run -n 3 --num-nodes 2 -- true", ["-n 3", "2 node"]),
        ("run --record logs --run-id ../x -- true", ["'../x'"]),
    ],
)
def test_a_mistake_gets_one_line_that_names_it(arguments, mentions):
    result = morgana(*arguments.split(), status=2)
    assert result.stdout == ""
    assert result.stderr.count("\n") == 1
    assert [word for word in mentions if word not in result.stderr] == []


@pytest.mark.parametrize(("flag", "daemons"), [("--daemon", 2), ("--in-process", 0)])
def test_each_node_has_a_daemon_in_a_private_directory(runs, flag, daemons):
    process = runs.start(flag, "--num-nodes", 2, "sleep", 600, sleepers=2)
    assert len(runs.processes("morgana-node")) == daemons
    sockets = [path for path in runs.directory.rglob("*") if path.is_socket()]
    monitors = 1
    assert [path.parent.stat().st_mode & 0o777 for path in sockets] == [0o700] * (daemons + monitors)
    process.terminate()
    finish(process, status=143)


def test_a_runtime_directory_that_others_can_enter_is_refused(runs):
    (runs.directory / "morgana").mkdir(mode=0o755)
    assert "only you can enter" in morgana("run", "true", status=1).stderr


def test_a_full_disk_under_the_cache_of_rocms_compiler_kills_no_rank(tmp_path):
    cache = tmp_path / "comgr"
    cache.mkdir()
    disk = ["bwrap", "--dev-bind", "/", "/", "--size", 4096, "--tmpfs", cache]
    flags = ["--sdk", "--env", f"AMD_COMGR_CACHE_DIR={cache}/new"]
    assert "vector_add_ok" in execute(*disk, MORGANA, "run", *flags, program("vector_add")).stdout
