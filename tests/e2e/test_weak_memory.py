"""--weak-memory: missing fences fail, and right programs do not."""

import json
from itertools import product

import pytest
from findings import make, recorded
from harness import BUILD, morgana, on_gpu, program
from mlp_reference import assert_trained_as_on_cpu

WEAK = ("--weak-memory",)
PROFILES = ["mi350x", "mi210", "strix-halo", "r9700"]


def stale(scenarios, *flags):
    """For each scenario, what was stale without the fence, and with it."""
    lines = on_gpu(program("stale_data"), *scenarios, flags=flags).stdout.splitlines()
    return [tuple(line.split()[:2]) for line in lines]


@pytest.mark.parametrize("profile", PROFILES)
def test_a_flag_overtakes_its_data_without_a_release(profile, tmp_path):
    flags = (*WEAK, "--profile", profile)
    assert "ends with 0\n" in make(tmp_path, "flag_without_release", flags=flags).stdout
    assert "ends with 31\n" in make(tmp_path, "flag_without_release", flags=flags, fixed=True).stdout


@pytest.mark.parametrize("profile", PROFILES)
def test_a_line_stays_until_it_is_invalidated(profile):
    assert stale(["line_in_l1", "line_in_the_scalar_cache"], *WEAK, "--profile", profile) == [("1", "0")] * 2


def test_only_fences_of_system_scope_reach_a_single_l2():
    scenarios = ["line_in_l2", "event_without_a_system_fence"]
    assert stale(scenarios, *WEAK, "--profile", "mi210") == [("1", "0")] * 2
    assert stale(scenarios, *WEAK, "--profile", "mi350x") == [("0", "0")] * 2
    assert stale(scenarios, "--profile", "mi210") == [("0", "0")] * 2


def test_a_process_that_has_ended_shares_no_l2():
    twice = ("sh", "-c", '"$0" line_in_l2 && "$0" line_in_l2', program("stale_data"))
    assert on_gpu(*twice, flags=(*WEAK, "--profile", "mi210")).stdout == "1 0 line_in_l2 ok\n" * 2


def test_a_seed_repeats_which_stores_are_overtaken():
    first, again, other = (
        stale(["siblings_store_in_flight"], *WEAK, "--schedule-seed", seed)[0] for seed in (1, 1, 2)
    )
    assert first == again and first != other
    assert "1" in first[0] and "1" not in first[1] + other[1]


def test_a_store_that_is_never_released_hangs_its_reader(tmp_path):
    flags = (*WEAK, "--gpus-per-node", 2, "--hang-timeout", 1)
    outcome = recorded(
        tmp_path, program("stale_data"), "store_to_a_peer_stays_in_l2", flags=flags, status=124
    )
    assert outcome.stdout == "greeted\n"
    assert "under --weak-memory" in outcome.only("hang")["text"]


@pytest.mark.parametrize("profile", PROFILES)
def test_a_wave_sees_its_own_stores_and_so_do_the_checks(profile, tmp_path):
    outcome = recorded(tmp_path, program("stale_data"), flags=(*WEAK, "--profile", profile, "--check", "all"))
    assert (outcome.findings, outcome.stdout.count(" ok\n")) == ([], 2)


def test_processes_on_one_gpu_share_its_l2():
    case = "ipc_memory_carries_a_flag_between_running_kernels"
    assert on_gpu(program("runtime"), case, flags=(*WEAK, "--profile", "strix-halo")).stdout == f"{case} ok\n"


def test_the_race_checker_names_what_went_stale(tmp_path):
    outcome = make(tmp_path, "flag_without_release", flags=(*WEAK, "--check", "race"), status=1)
    assert "ends with 0\n" in outcome.stdout and len(outcome.findings) == 1


def test_a_suite_sets_it_for_one_test(tmp_path):
    command = [str(BUILD / "examples" / "mistakes"), "flag_without_release"]
    test = {"name": "weak", "command": command, "env": {"MORGANA_WEAK_MEMORY": "1"}}
    (tmp_path / "suite.json").write_text(json.dumps({"version": 1, "sdk": True, "tests": [test]}))
    morgana("suite", "--output-dir", tmp_path, tmp_path / "suite.json")
    assert "ends with 0\n" in (tmp_path / "test-local.out").read_text()


@pytest.mark.parametrize(
    ("flags", "env", "expected"),
    [
        ((), {}, (False, None)),
        ((*WEAK, "--schedule-seed", 7), {}, (True, 7)),
        ((), {"MORGANA_WEAK_MEMORY": "1"}, (True, None)),
        ((), {"MORGANA_WEAK_MEMORY": "0"}, (False, None)),
    ],
)
def test_a_record_says_how_to_repeat_the_run(flags, env, expected, tmp_path):
    summary = recorded(tmp_path, "true", flags=flags, env=env, sdk=False).summary
    assert (summary["weak_memory"], summary["schedule_seed"]) == expected


@pytest.mark.conformance
@pytest.mark.parametrize(
    ("name", "profile"),
    [
        *product(["device"], PROFILES),
        *product(["runtime"], PROFILES[:3]),
        *product(["idioms"], ["mi350x", "mi210"]),
    ],
)
def test_the_test_programs(name, profile):
    flags = (*WEAK, "--profile", profile, "--gpus-per-node", 2)
    assert on_gpu(program(name), flags=flags, timeout=900).stdout.endswith(" ok\n")


def train(profile, nodes, *settings, status=0):
    flags = [
        *WEAK,
        "--profile",
        profile,
        "--num-nodes",
        nodes,
        "--nproc-per-node",
        2 // nodes,
        "--hang-timeout",
        10,
    ]
    for setting in ("DDP_STEPS=5", *settings):
        flags += ["--env", setting]
    return on_gpu(BUILD / "examples" / "ddp_mlp", flags=flags, timeout=900, status=status)


@pytest.mark.conformance
@pytest.mark.parametrize(
    ("profile", "nodes"), [*product(["mi350x", "mi300x", "w7900"], [1, 2]), ("r9700", 1)]
)
def test_the_mlp_example(profile, nodes):
    assert_trained_as_on_cpu(train(profile, nodes).stdout, 2, 5)


@pytest.mark.conformance
@pytest.mark.parametrize("nodes", [1, 2])
def test_rccl_hangs_in_host_memory_on_rdna_4_as_on_the_chip(nodes):
    """ROCm/rocm-systems#5480 has the hang and the way around it, and #7183 the cause."""
    assert "prims_ll.h" in train("r9700", nodes, "NCCL_P2P_DISABLE=1", status=124).stderr
    result = train("r9700", nodes, "NCCL_P2P_DISABLE=1", "NCCL_PROTO=Simple")
    assert_trained_as_on_cpu(result.stdout, 2, 5)
