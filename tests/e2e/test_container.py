"""`run --image`: its refusals, and under `make conformance` a real podman with an image made from the SDK."""

import json
import re
import shutil
import signal
import socket
from pathlib import Path

import pytest
from harness import BUILD, MORGANA, execute, finish, in_sdk, morgana, start, wait_until
from runs import by_rank

IMAGE = "localhost/morgana-test"
EXAMPLE = BUILD / "examples" / "ddp_mlp"
TOOLS = ["sh", "cat", "ls", "sleep", "printenv", "touch", "rocminfo", "perl"]


@pytest.mark.parametrize(
    ("options", "status", "mention"),
    [
        ("--mount .", 2, "--mount needs --image"),
        ("--image a --sdk", 2, "one of --sdk and --image"),
        ("--image --privileged", 2, "'--privileged'"),
        ("--image a --mount nowhere:/data", 2, "cannot find 'nowhere'"),
        ("--image a --mount .:data", 2, "must start with /"),
        ("--image a --mount .:/", 2, "would hide morgana"),
        ("--image a --mount .:/data:readonly", 2, "ro, rw"),
        ("--image a --mount .:/data --mount ..:/data", 2, "at /data already"),
        ("--image a --port 0", 2, "1 to 65535"),
        ("--image a --port 80:http", 2, "1 to 65535"),
        ("--image a --port 80/sctp", 2, "tcp, udp"),
        ("--image a --profile mi9", 2, "'mi9'"),
        ("--image a --container-provider lxc", 1, "'lxc' was not found"),
        ("--image a", 1, "podman or docker"),
    ],
)
def test_a_mistake_is_found_before_a_provider_runs(runs, tmp_path, options, status, mention):
    assert (
        mention
        in morgana("run", *options.split(), "--", "true", status=status, env={"PATH": tmp_path}).stderr
    )


@pytest.fixture(scope="module")
def podman(tmp_path_factory):
    """The environment of a podman with a store of its own, which holds the image."""
    if not shutil.which("podman"):
        pytest.skip("podman is not installed")
    home = tmp_path_factory.mktemp("podman")
    (home / "storage.conf").write_text(
        f'[storage]\ndriver = "overlay"\ngraphroot = "{home}/store"\nrunroot = "{home}/run"\n'
    )
    env = {"CONTAINERS_STORAGE_CONF": home / "storage.conf"}

    # The whole SDK is gigabytes. HIP opens comgr by itself.
    programs = [f"/usr/bin/{name}" for name in TOOLS]
    opened = in_sdk("sh", "-c", "ls /usr/lib/x86_64-linux-gnu/libamd_comgr.so.?").stdout.split()
    libraries = set(re.findall(r"(/\S+) \(0x", in_sdk("ldd", EXAMPLE, *programs, *opened).stdout))
    files = [*programs, *opened, *libraries, "/bin/sh", "/usr/share/libdrm"]
    in_sdk("tar", "--dereference", "-cf", home / "image.tar", *files, timeout=600)
    execute("podman", "import", home / "image.tar", IMAGE, env=env, timeout=600)
    (home / "image.tar").unlink()
    yield env
    execute("podman", "rmi", "--force", IMAGE, env=env)


class Containers:
    def __init__(self, env):
        self.env = env

    def start(self, *arguments, command=MORGANA, image=IMAGE, network="none", **options):
        flags = ["--image", image, "--container-provider=podman", "--container-option=--pull=never"]
        flags.append(f"--container-option=--network={network}")
        # podman's own limits are higher than a root without CAP_SYS_RESOURCE can grant.
        flags += ["--container-option=--ulimit=nofile=1024", "--container-option=--ulimit=nproc=1024"]
        return start(command, "run", *flags, *arguments, env=self.env | {"ON_HOST": "1"}, **options)

    def run(self, *arguments, status=0, input=None, **options):
        return finish(self.start(*arguments, **options), status=status, input=input)

    def names(self):
        return execute("podman", "ps", "--all", "--format={{.Names}}", env=self.env).stdout.split()


@pytest.fixture
def containers(podman, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.chdir(tmp_path)
    own = Containers(podman)
    yield own
    assert own.names() == []


@pytest.mark.conformance
class TestWithPodman:
    def test_the_main_job_leaves_its_record_on_the_host(self, containers):
        options = [
            "--nproc-per-node",
            2,
            "--record",
            "my records",
            "--trace",
            "my trace.json",
            "--run-id",
            "one",
            "--env",
            "DDP_STEPS=20",
        ]
        result = containers.run(*options, "--mount", f"{EXAMPLE}:/job/train:ro", "--", "/job/train")
        assert "ddp_mlp_ok" in by_rank(result.stdout)[0]
        summary = json.loads(Path("my records/one/summary.json").read_text())
        assert (summary["outcome"], summary["world_size"]) == ("passed", 2)
        assert "ncclAllReduce" in Path("my trace.json").read_text()

    def test_profiles_of_the_host(self, containers):
        morgana("profile", "create", "pod", "--base", "mi300x", "--gpus-per-node", 3)
        Path("my gpu.json").write_text('{"version": 1, "base": "w7900", "name": "mine"}')
        for profile, names in (("pod", ["gfx942"] * 3), ("my gpu.json", ["gfx1100"])):
            assert (
                re.findall(r"Name: +(gfx\w+)", containers.run("--profile", profile, "rocminfo").stdout)
                == names
            )

    def test_mounts_and_the_working_directory(self, containers):
        here = Path('a b,"c"/inner')
        here.mkdir(parents=True)
        result = containers.run("--mount", "..:/work", "-c", "pwd; touch made", cwd=here)
        assert result.stdout == "/work/inner\n"
        assert (here / "made").exists()
        assert "Read-only" in containers.run("--mount", ".:/work:ro", "touch", "x", status=1).stderr
        assert containers.run("--mount", ".", "-c", "pwd").stdout == f"{Path.cwd()}\n"

    def test_streams_status_and_environment(self, containers):
        line = 'cat; echo "$GIVEN${ON_HOST-}" >&2; exit 7'
        result = containers.run("--env", "GIVEN=a b", "-c", line, stdin=-1, input="in\n", status=7)
        assert (result.stdout, result.stderr) == ("in\n", "a b\n")
        assert "not found" in containers.run("nothing", status=127).stderr
        report = containers.run("--json", "--timeout", 1, "sleep", 600, status=124).stderr
        assert json.loads(report)["outcome"] == "timed-out"
        assert "absent" in containers.run("true", image="localhost/absent", status=125).stderr

    def test_an_installation_with_a_space_and_a_colon(self, containers, tmp_path):
        execute("cmake", "--install", BUILD, "--prefix", tmp_path / "a b:c")
        assert "renderD" in containers.run("ls", "/dev/dri", command=tmp_path / "a b:c/bin/morgana").stdout

    @pytest.mark.parametrize(("number", "status"), [(signal.SIGTERM, 143), (signal.SIGKILL, -signal.SIGKILL)])
    def test_a_signal_ends_the_container(self, containers, number, status):
        process = containers.start("--nproc-per-node", 2, "-c", "echo up; exec sleep 600")
        assert process.stdout.readline().endswith("up\n")
        [name] = containers.names()
        listing = execute("podman", "exec", name, "/.morgana/bin/morgana", "ps", "--json", env=containers.env)
        assert json.loads(listing.stdout)[0]["world_size"] == 2
        process.send_signal(number)
        finish(process, status=status)
        wait_until(lambda: not containers.names(), "the container is gone")

    def test_a_published_port(self, containers):
        if not shutil.which("slirp4netns"):
            pytest.skip("slirp4netns is not installed")
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        server = """socket(S, 2, 1, 0); bind(S, pack("Sna12", 2, 6006, "")) or die; listen(S, 1);
                    $| = 1; print "up\\n"; accept(C, S); print C "hello"; close C"""
        process = containers.start("--port", f"{port}:6006", "perl", "-e", server, network="slirp4netns")
        assert process.stdout.readline() == "up\n", finish(process)
        with socket.create_connection(("127.0.0.1", port), timeout=30) as connection:
            assert connection.recv(5) == b"hello"
        finish(process)
