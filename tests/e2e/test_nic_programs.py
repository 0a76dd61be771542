"""Debian's programs for RDMA, and RCCL, between two nodes."""

import re

import pytest
from harness import BUILD, INSTALL_TIME_LIMIT, ROOT, framework_python, morgana, on_gpu

pytestmark = pytest.mark.conformance
TWO_NODES = ("--num-nodes", 2, "--nics-per-node", 1)
DEBUG = {"NCCL_DEBUG": "INFO", "NCCL_DEBUG_SUBSYS": "INIT,GRAPH", "DDP_STEPS": 10}

# Rank 0 is the server, and rank 1 waits until it listens.
PAIR = """
[ $RANK = 0 ] && exec "$@" -p $MASTER_PORT
until grep -q ":$(printf %04X $MASTER_PORT) 0*:0000 0A" /proc/net/tcp /proc/net/tcp6; do sleep 0.05; done
exec "$@" -p $MASTER_PORT $MASTER_ADDR
"""


@pytest.fixture(autouse=True, scope="module")
def packages():
    morgana("sdk", "install", "ibverbs-utils", "perftest", timeout=INSTALL_TIME_LIMIT)


def between_nodes(command):
    result = on_gpu("sh", "-c", PAIR, "sh", *command.split(), flags=TWO_NODES, timeout=600)
    assert "morgana" not in result.stderr
    return result.stdout


def test_devinfo_shows_an_active_port_with_a_lid_of_its_own_on_each_nic():
    text = on_gpu("ibv_devinfo", "-v", flags=("--num-nodes", 2, "--nics-per-node", 2)).stdout
    assert sorted(re.findall(r"hca_id:\s+(\S+)", text)) == ["mlx5_0", "mlx5_0", "mlx5_1", "mlx5_1"]
    assert text.count("PORT_ACTIVE (4)") == 4
    assert len(set(re.findall(r"port_lid:\s+(\d+)", text))) == 4


@pytest.mark.parametrize("options", ["", "--events", "--new_send", "--size 1000000", "--gid-idx 0"])
def test_pingpong(options):
    text = between_nodes(f"ibv_rc_pingpong --chk --iters 200 {options}")
    assert text.count("200 iters in") == 2
    assert "invalid data" not in text


@pytest.mark.parametrize(
    "command",
    [f"ib_{verb}_{measure}" for verb in ("write", "read", "send", "atomic") for measure in ("bw", "lat")]
    + [
        "ib_write_bw --bidirectional --qp 4 --post_list 10",
        "ib_write_bw --write_with_imm --size 1048576",
        "ib_send_bw --events",
        "ib_send_lat --size 200 --inline_size 200",
        "ib_atomic_bw --atomic_type CMP_AND_SWAP",
    ],
)
def test_perftest(command):
    assert re.search(
        r"^\[1\] +\d+ +(200|800) +[\d.]+", between_nodes(f"{command} --CPU-freq --iters 200"), re.MULTILINE
    )


def assert_gpudirect(output, nics=1):
    channels = re.findall(r"\[(?:send|receive)\] via (\S+)", output)
    assert all(channel.startswith("NET/IB/") for channel in channels)
    # RCCL also sends through the NIC of another GPU, and for that it stages data in the host's memory.
    assert "NET/IB/0/GDRDMA" in channels
    assert set(re.findall(r"GPU Direct RDMA Enabled for GPU \d+ / HCA (\d+)", output)) == set(
        map(str, range(nics))
    )
    assert "ddp_mlp_ok" in output


@pytest.mark.parametrize(("profile", "ranks"), [("mi350x", 1), ("mi350x", 2), ("mi300x", 1)])
def test_rccl_trains_over_infiniband_with_gpudirect(profile, ranks):
    flags = ("--profile", profile, "--num-nodes", 2, "--nproc-per-node", ranks, "--nics-per-node", ranks)
    assert_gpudirect(
        on_gpu(BUILD / "examples" / "ddp_mlp", flags=flags, env=DEBUG, timeout=1200).stdout, ranks
    )


def test_pytorch_trains_over_infiniband_with_gpudirect():
    script = ROOT / "examples" / "ddp_mlp" / "ddp_mlp.py"
    assert_gpudirect(
        on_gpu(framework_python("torch"), script, flags=TWO_NODES, env=DEBUG, timeout=1200).stdout
    )
