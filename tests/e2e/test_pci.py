"""The PCI hierarchy, as libpci and RCCL read it from sysfs."""

import json
import sys
from pathlib import Path

import pytest
from harness import morgana

LIST_DEVICES = """
import json, os
devices = {}
for name in os.listdir("/sys/bus/pci/devices"):
    path = "/sys/bus/pci/devices/" + name
    devices[name] = {"path": os.path.realpath(path), "config": list(open(path + "/config", "rb").read(64))}
print(json.dumps(devices))
"""
GPU, NIC = [0x02, 0x10], [0xB3, 0x15]  # Their vendors, which configuration space starts with.
HEADER_TYPE, PRIMARY_BUS = 0x0E, 0x18


def list_devices(gpus, nics):
    flags = (f"--gpus-per-node={gpus}", f"--nics-per-node={nics}")
    return json.loads(morgana("run", *flags, "--", sys.executable, "-c", LIST_DEVICES).stdout)


def endpoints(devices, vendor):
    return [
        device["path"]
        for name, device in sorted(devices.items())
        if name.startswith("00ad:") and device["config"][:2] == vendor and not device["config"][HEADER_TYPE]
    ]


def bus_of(address):
    return int(address.split(":")[1], 16)


@pytest.mark.parametrize(
    ("gpus", "nics", "beside"), [(2, 0, []), (2, 2, [0, 1]), (4, 2, [0, 2]), (2, 3, [0, 0, 1])]
)
def test_the_listing_has_the_hosts_devices_the_gpus_and_the_nics_beside_them(gpus, nics, beside):
    devices = list_devices(gpus, nics)
    assert {name for name in devices if not name.startswith("00ad:")} == {
        path.name for path in Path("/sys/bus/pci/devices").iterdir()
    }
    switches = [path.rsplit("/", 2)[0] for path in endpoints(devices, GPU)]
    assert len(set(switches)) == gpus
    assert [switches.index(path.rsplit("/", 2)[0]) for path in endpoints(devices, NIC)] == beside

    for path in endpoints(devices, GPU) + endpoints(devices, NIC):
        *bridges, endpoint = path.split("/")[4:]
        for bridge, below in zip(bridges, [*bridges[1:], endpoint], strict=True):
            primary, secondary, subordinate = devices[bridge]["config"][PRIMARY_BUS : PRIMARY_BUS + 3]
            assert (primary, secondary) == (bus_of(bridge), bus_of(below))
            assert subordinate >= bus_of(endpoint)


def test_more_devices_than_there_are_buses_are_refused():
    result = morgana("run", "--gpus-per-node=64", "--nics-per-node=1", "--", "true", status=None)
    assert result.returncode != 0
    assert "64 GPUs and 1 NICs do not fit on a node's 256 PCI buses" in result.stderr
