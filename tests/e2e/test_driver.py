"""The driver: its ioctls, what ROCm's tools see of it, and its messages."""

import json
import os
import re
import resource
import signal
from pathlib import Path

import pytest
from harness import BUILD, cases_in, finish, on_gpu, program, wait_until

ABORTED = 128 + signal.SIGABRT


def run(name, case, flags=(), **options):
    return on_gpu(program(name), case, flags=["--gpus-per-node", 2, *flags], **options)


@pytest.mark.parametrize("case", [*cases_in("kfd"), "signal_events_run_out"])
def test_ioctls(case):
    result = run("kfd", case)
    assert result.stdout.endswith(f"{case} ok\n")
    assert result.stderr == ""


@pytest.mark.parametrize("flags", [[], ["--in-process"]])
def test_morganas_descriptors_do_not_stand_in_for_closed_streams(flags):
    assert run("kfd", "writing_to_closed_streams", flags).stdout == "writing_to_closed_streams ok\n"


@pytest.mark.parametrize("flags", [[], ["--in-process"]])
def test_a_vfork_child_can_open_the_driver(flags):
    case = "a_child_in_its_parents_memory_leaves_the_parent_its_gpu"
    result = run("kfd", case, flags)
    assert (result.stdout, result.stderr) == (f"{case} ok\n", "")


def test_buffers_cost_neither_descriptors_nor_mappings():
    assert run("kfd", "many_buffers", ["--in-process"]).stdout == "many_buffers ok\n"


@pytest.mark.parametrize(
    ("case", "flags", "messages"),
    [
        (
            "unknown_requests",
            [],
            ["KFD ioctl 0x22 (CRIU_OP) is", "DRM ioctl 0x44 (AMDGPU_CS) is", "query 0x18 is"],
        ),
        ("closing_every_descriptor", [], ["the program has closed morgana's descriptors"]),
        ("closing_every_descriptor", ["--in-process"], ["the program has closed morgana's descriptors"]),
        ("import_another_file", [], ["it has been freed, or is not from this node"]),
        ("import_another_file", ["--in-process"], ["with --in-process there is no daemon"]),
    ],
)
def test_a_refusal_is_explained_once(case, flags, messages):
    result = run("kfd", case, flags)
    assert result.stdout == f"{case} ok\n"
    assert all(result.stderr.count(message) == 1 for message in messages), result.stderr


def test_a_core_dump_leaves_out_gpu_memory(tmp_path):
    pattern = Path("/proc/sys/kernel/core_pattern").read_text()
    if not re.fullmatch(r"core[^/]*", pattern) or resource.getrlimit(resource.RLIMIT_CORE)[1] == 0:
        pytest.skip("core dumps do not go to the working directory")
    run("kfd", "dumps_core_with_a_buffer_mapped", status=ABORTED, cwd=tmp_path)
    (core,) = tmp_path.glob("core*")
    size = core.stat().st_size
    core.unlink()
    assert 0 < size < 256 << 20


def test_a_daemon_that_was_out_of_descriptors_goes_on(runs, tmp_path):
    script = "sleep 600 & wait; head -c 0 /dev/kfd && echo opened"
    with (tmp_path / "errors").open("w") as errors:
        process = runs.start("-c", script, sleepers=1, stderr=errors)
    [daemon], [sleeper] = runs.processes("morgana-node"), runs.processes("sleep")
    usual = resource.prlimit(daemon, resource.RLIMIT_NOFILE)
    resource.prlimit(daemon, resource.RLIMIT_NOFILE, (3, usual[1]))
    os.kill(sleeper, signal.SIGTERM)
    wait_until(lambda: "out of descriptors" in (tmp_path / "errors").read_text(), "the daemon complains")
    resource.prlimit(daemon, resource.RLIMIT_NOFILE, usual)
    assert finish(process, timeout=30).stdout == "opened\n"


def gpus_in_rocminfo(profile, count):
    output = on_gpu("rocminfo", flags=["--profile", profile, "--gpus-per-node", count]).stdout
    agents = [
        dict(re.findall(r"^  (\w[^:\n]*): +(.*?) *$", text, re.M)) for text in output.split("\nAgent ")[1:]
    ]
    return [agent for agent in agents if agent["Device Type"] == "GPU"]


@pytest.mark.parametrize(
    ("profile", "count", "target", "compute_units"),
    [
        ("mi350x", 1, "gfx950", 256),
        ("mi355x", 8, "gfx950", 256),
        ("mi300x", 64, "gfx942", 304),
        ("mi210", 3, "gfx90a", 104),
        ("w7900", 2, "gfx1100", 96),
        ("strix-halo", 1, "gfx1151", 40),
        ("r9700", 2, "gfx1201", 64),
        ("rx9060xt", 1, "gfx1200", 32),
    ],
)
def test_rocminfo(profile, count, target, compute_units):
    gpus = gpus_in_rocminfo(profile, count)
    described = [(gpu["Name"], gpu["Marketing Name"], int(gpu["Compute Unit"])) for gpu in gpus]
    radeons = {"w7900": "AMD Radeon Pro W7900", "strix-halo": "AMD Radeon 8060S Graphics"}
    radeons |= {"r9700": "AMD Radeon AI PRO R9700", "rx9060xt": "AMD Radeon RX 9060 XT"}
    product = radeons.get(profile, f"AMD Instinct {profile.upper()}")
    assert described == [(target, product, compute_units)] * count
    assert len({gpu["Uuid"] for gpu in gpus}) == len({gpu["BDFID"] for gpu in gpus}) == count


def test_rocm_smi_sees_a_mesh_of_xgmi_links():
    report = json.loads(on_gpu("rocm-smi", "--showtopotype", "--json", flags=["--gpus-per-node", 4]).stdout)
    assert list(report["system"].values()) == ["XGMI"] * 6


def test_a_profile_without_xgmi_has_peers_on_pcie(tmp_path):
    profile = tmp_path / "pcie.json"
    profile.write_text('{"version": 1, "base": "mi350x", "xgmi_megabytes_per_second": 0}')
    flags = ["--profile", profile, "--gpus-per-node", 2]
    report = json.loads(on_gpu("rocm-smi", "--showtopotype", "--json", flags=flags).stdout)
    assert list(report["system"].values()) == ["PCIE"]
    assert on_gpu(program("driver"), "kernel_runs", flags=flags).stdout == "kernel_runs ok\n"


def test_rocm_smi_lists_a_process_with_its_memory():
    command = "rocm-smi --showpids --json"
    output = run("runtime", "runs_a_command_while_holding_memory", env={"COMMAND": command}).stdout
    (process,) = json.JSONDecoder().raw_decode(output)[0]["system"].values()
    name, gpus, vram, *_ = process.split(", ")
    assert (name, int(vram) >> 30) == ("runtime", 3)
    assert gpus.isdigit()


def test_ordinary_tools_see_the_device_files():
    script = """
        stat -c '%F %Hr:%Lr' /dev/dri/renderD128
        test -c /dev/kfd && ls -l /dev/kfd >/dev/null && echo /dev/dri/*
        cat /sys/class/drm/card0/device/vendor
        realpath /sys/dev/char/226:128/device/driver
        cd /sys/class/kfd/kfd/topology/nodes && ls
    """
    result = on_gpu("bash", "-ec", script)
    assert result.stdout.splitlines() == [
        "character special file 226:128",
        "/dev/dri/card0 /dev/dri/renderD128",
        "0x1002",
        "/sys/bus/pci/drivers/amdgpu",
        "0",
        "1",
    ]
    assert result.stderr == ""


def test_a_fault_names_the_kernel_and_the_buffer():
    stderr = run("driver", "writes_past_a_buffer", status=ABORTED).stderr
    assert "Memory access fault by GPU node-1" in stderr
    assert "store(int*, int)" in stderr
    assert "8 bytes past the end of a 4194304-byte buffer" in stderr


def test_a_fault_on_a_peers_memory_suggests_peer_access():
    stderr = run("driver", "writes_to_a_peer_without_access", status=ABORTED).stderr
    assert "Memory access fault by GPU node-2" in stderr
    assert "it is memory of GPU 0, to which GPU 1 has no peer access" in stderr


def test_advice_ends_with_its_memory():
    assert run("driver", "advice_ends_with_its_memory").stdout == "advice_ends_with_its_memory ok\n"


def test_a_save_area_of_the_wrong_size_is_refused_with_both_sizes():
    # For each of an XCC's 32 CUs: 512 KiB of VGPRs, 16 of SGPRs, 160 of LDS and 4 of registers.
    needed = 32 * (512 + 16 + 160 + 4) * 1024 + 12288
    stderr = run("kfd", "queue_with_a_small_save_area").stderr
    assert (
        f"has {needed - 4096} bytes with a control stack of 12288, and mi350x needs {needed} with 12288"
        in stderr
    )


@pytest.mark.parametrize(
    ("flags", "report"),
    [
        (["--profile", "gfx1151", "--gtt", "2G"], "integrated 1, 2048 MiB, 6 blocks"),
        (["--profile", "strix-halo", "--gtt", "2G", "--vram", "4G"], "integrated 1, 4096 MiB, 13 blocks"),
        (["--profile", "w7900", "--vram", "1G"], "integrated 0, 1024 MiB, 3 blocks"),
    ],
)
def test_an_apu_allocates_from_the_larger_of_gtt_and_its_carve_out(flags, report):
    assert on_gpu(program("driver"), "fills_the_gpu", flags=flags).stdout.splitlines()[0] == report


def test_only_an_apu_takes_a_gtt_limit():
    assert "mi350x is not one" in on_gpu("true", flags=["--gtt", "2G"], status=2).stderr


def test_rccl_connects_ranks_through_legacy_ipc():
    env = {"HSA_ENABLE_IPC_MODE_LEGACY": 1, "NCCL_DEBUG": "INFO", "NCCL_MAX_NCHANNELS": 2}
    output = on_gpu(
        BUILD / "examples" / "all_to_all", 4096, 4096, flags=["--nproc-per-node", 2], env=env
    ).stdout
    assert "via P2P/IPC" in output and "all_to_all_ok" in output
