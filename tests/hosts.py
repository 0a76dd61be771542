"""Two hosts on one machine, each with its own network, name and shared memory, and a Slurm cluster on them.

They are namespaces that the test makes. Their only link is to each other.
"""

import os
from pathlib import Path

from harness import MORGANA, execute, start, wait_until
from runs import read_proc, write_script

ADDRESSES = {"host1": "10.77.0.1", "host2": "10.77.0.2"}
IS_ROOT = os.geteuid() == 0
SEARCH_PATH = {"PATH": f"{os.environ['PATH']}:/usr/sbin:/sbin"}

SLURM_CONFIGURATION = """
ClusterName=test
SlurmctldHost=host1
SlurmUser=root
AuthType=auth/none
CredType=cred/none
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SlurmdParameters=config_overrides
StateSaveLocation={directory}/state
SlurmdSpoolDir={directory}/spool-%n
SlurmctldPidFile={directory}/slurmctld.pid
SlurmdPidFile={directory}/%n.pid
SlurmctldLogFile={directory}/slurmctld.log
SlurmdLogFile={directory}/%n.log
MailProg=/bin/true
MessageTimeout=100
NodeName=host[1-2] CPUs=8
PartitionName=all Nodes=ALL Default=YES
"""


class Hosts:
    def __init__(self, directory):
        self.directory = directory
        self.holders = {}
        self.daemons = []

    def enter(self, name):
        """The words that run a command on a host. Without root, the hosts share a user namespace."""
        user = [] if IS_ROOT else ["--user", "--preserve-credentials"]
        return ["nsenter", f"--target={self.holders[name].pid}", *user, "--net", "--uts", "--mount", "--wd"]

    def in_sdk(self, name):
        return [*self.enter(name), MORGANA, "sdk", "exec", "--"]

    def shell(self, name, script):
        execute(*self.enter(name), "sh", "-ec", script, env=SEARCH_PATH)

    def bring_up(self):
        names = self.directory / "hosts"
        names.write_text("127.0.0.1 localhost\n" + "".join(f"{a} {name}\n" for name, a in ADDRESSES.items()))
        for name in ADDRESSES:
            outer = self.enter("host1") if self.holders else []
            user = [] if IS_ROOT or outer else ["--map-root-user"]
            holder = start(*outer, "unshare", *user, "--net", "--uts", "--mount", "cat", stdin=-1)
            self.holders[name] = holder
            wait_until(lambda pid=holder.pid: read_proc(pid, "comm") == b"cat\n", f"{name} exists")
        self.shell("host1", f"ip link add eth0 type veth peer name eth0 netns {self.holders['host2'].pid}")
        for name, address in ADDRESSES.items():
            self.shell(
                name,
                f"hostname {name}; mount --bind '{names}' /etc/hosts;"
                f"mount -t tmpfs tmpfs /dev/shm; ip address add {address}/24 dev eth0;"
                "ip link set lo up; ip link set eth0 up",
            )

    def remote_shell(self):
        """A stand-in for ssh, through which mpirun reaches host2."""
        # It starts on host1, and so is in the hosts' user namespace already.
        words = " ".join(f"'{word}'" for word in self.in_sdk("host2") if word != "--user")
        return write_script(self.directory / "remote", f'shift; exec {words} sh -c "$*"')

    def start_slurm(self):
        """Returns the environment in which Slurm's commands find the cluster."""
        (self.directory / "slurm.conf").write_text(SLURM_CONFIGURATION.format(directory=self.directory))
        (self.directory / "cgroup.conf").write_text("CgroupPlugin=disabled\n")
        env = {"SLURM_CONF": self.directory / "slurm.conf"}
        for name, daemon in [("host1", "slurmctld"), ("host1", "slurmd"), ("host2", "slurmd")]:
            with Path(self.directory, f"{name}-{daemon}.out").open("w") as log:
                self.daemons.append(start(*self.in_sdk(name), daemon, "-D", env=env, stdout=log, stderr=log))

        def idle_nodes():
            assert all(daemon.poll() is None for daemon in self.daemons), f"see the logs in {self.directory}"
            count = execute(
                *self.in_sdk("host1"), "sinfo", "-h", "-t", "idle", "-o", "%D", env=env, status=None
            )
            return count.stdout.strip() == "2"

        wait_until(idle_nodes, "both of Slurm's nodes are idle", timeout=180)
        return env

    def take_down(self):
        for process in [*self.daemons, *self.holders.values()]:
            process.kill()
            process.wait()
