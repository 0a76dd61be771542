"""Long use and abuse. Each run ends with a clear message, and leaves nothing for `runs` to find."""

import json
import os
import random
import re
import signal
import time

import pytest
from harness import BUILD, MORGANA, execute, finish, morgana, on_gpu, program, start, wait_until

pytestmark = [pytest.mark.soak, pytest.mark.usefixtures("runs")]
LOAD = BUILD / "soak" / "load"
TRAINING = BUILD / "examples" / "ddp_mlp"
HOUR = 3600


@pytest.fixture
def busy_machine():
    count = int(os.environ.get("SOAK_SPINNERS", 2))
    spinners = [start("sh", "-c", "while :; do :; done", env={"XDG_RUNTIME_DIR": None}) for _ in range(count)]
    yield
    for spinner in spinners:
        spinner.kill()
        finish(spinner, status=None)


@pytest.mark.parametrize("number", range(int(os.environ.get("SOAK_RUNS", 200))))
def test_training_on_a_busy_machine(busy_machine, number):
    flags = ["--nproc-per-node", 4, "--hang-timeout", 120, "--schedule-seed", number + 1]
    assert "[0] ddp_mlp_ok" in on_gpu(TRAINING, flags=flags, timeout=HOUR).stdout


@pytest.mark.parametrize(
    ("scenario", "count"), [("a_million_launches", 10**6), ("allocations_one_after_another", 10**5)]
)
def test_memory_and_descriptors_stay_flat(scenario, count):
    output = on_gpu(LOAD, scenario, timeout=HOUR).stdout
    samples = [tuple(map(int, pair)) for pair in re.findall(r"usage (\d+) KiB, (\d+) descriptors", output)]
    assert len(samples) == 10
    (first_kib, first_descriptors), (last_kib, last_descriptors) = samples[1], samples[-1]
    assert last_descriptors == first_descriptors
    # HIP's backlog moves the heap by huge pages. The smallest leak, of one malloc each time, is 32 bytes.
    assert (last_kib - first_kib) * 1024 / (0.8 * count) < 32, samples


@pytest.mark.parametrize(
    ("scenario", "flags"),
    [
        ("allocations_all_at_once", []),
        ("each_of_64_gpus_counts_on_the_next", ["--gpus-per-node", 64]),
        ("many_streams", ["--env", "GPU_MAX_HW_QUEUES=256"]),
    ],
)
def test_many_at_once(scenario, flags):
    assert on_gpu(LOAD, scenario, flags=flags, timeout=HOUR).stdout == f"{scenario} ok\n"


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("victim", "message"),
    [("ddp_mlp", r"rank \d was killed by SIGKILL"), ("morgana-node", "daemon"), ("morgana", "")],
)
def test_sigkill_at_a_random_moment(runs, victim, message, seed):
    flags = ["--sdk", "--nproc-per-node", 2, "--env", "DDP_STEPS=10000000"]
    process = start(MORGANA, "run", *flags, TRAINING)
    generator = random.Random(f"{victim} {seed}")
    pids = wait_until(lambda: runs.processes(victim), f"there is a {victim}")
    time.sleep(generator.uniform(0, 3**seed / 3))
    os.kill(process.pid if victim == "morgana" else generator.choice(pids), signal.SIGKILL)
    result = finish(process, status=None)
    assert result.returncode != 0
    assert re.search(message, result.stderr)
    wait_until(lambda: not runs.leftovers(), "all of the run has gone")


def on_a_full_disk(directory, free_kib, *arguments, **options):
    """Runs morgana with a file system of its own at `directory`, which has this much room."""
    directory.mkdir(mode=0o700, parents=True)
    disk = [
        "bwrap",
        "--dev-bind",
        "/",
        "/",
        "--perms",
        "0700",
        "--size",
        (free_kib + 4) << 10,
        "--tmpfs",
        directory,
    ]
    script = 'head -c 4096 /dev/zero > "$0/filler" && exec "$@"'
    return execute(*disk, "sh", "-c", script, directory, MORGANA, *arguments, timeout=600, **options)


@pytest.mark.parametrize("free_kib", [0, 16, 4096])
def test_a_full_disk_under_the_cache_costs_only_speed(tmp_path, free_kib):
    cache = tmp_path / "cache"
    sdk = json.loads(morgana("sdk", "status", "--json").stdout)["directory"]
    env = {"XDG_CACHE_HOME": cache, "MORGANA_SDK": sdk}
    result = on_a_full_disk(
        cache / "morgana", free_kib, "run", "--sdk", "--nproc-per-node", 2, TRAINING, env=env
    )
    assert "[0] ddp_mlp_ok" in result.stdout


@pytest.mark.parametrize("free_kib", [0, 8, 64])
def test_a_full_disk_under_the_record_is_named_and_loses_no_output(tmp_path, free_kib):
    records = tmp_path / "records"
    command = f"{program('vector_add')} && seq 100000"
    result = on_a_full_disk(
        records, free_kib, "run", "--sdk", "--record", records, "-c", command, status=None
    )
    assert "No space left on device" in result.stderr
    assert str(records) in result.stderr
    assert result.returncode == 1 or result.stdout.endswith("99999\n100000\n")


def test_a_trace_ends_at_a_gibibyte_of_events(tmp_path):
    trace = tmp_path / "t.json"
    result = on_gpu(program("traced"), "launches", 12_300_000, flags=["--trace", trace], timeout=HOUR)
    assert result.stderr.count("has had 1 GiB of events") == 1
    kernels = 0
    with trace.open("rb") as lines:
        for line in lines:
            kernels += b'"cat":"kernel"' in line
    trace.unlink()
    assert kernels == pytest.approx((1 << 30) / 88, rel=0.001)
    [warning] = json.loads(b"{" + line)["metadata"]["warnings"]
    assert "had no room for its later events" in warning
