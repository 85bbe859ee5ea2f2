"""A real Slurm of three nodes, on free loopback ports."""

import os
import stat
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.sandbox import free_port, require_program, unavailable, wait_for

NODES = {"b1": "B200", "b2": "B200", "h1": "H100"}
SETTINGS = """ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={port}
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket={folder}/munge.sock
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
GresTypes=gpu
MailProg=/bin/true
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0
SlurmdTimeout=10
KillWait=2
ReturnToService=2
StateSaveLocation={folder}/state
SlurmctldPidFile={folder}/controller.pid
SlurmdSpoolDir={folder}/spool-%n
SlurmdPidFile={folder}/%n.pid
JobCompType=jobcomp/filetxt
JobCompLoc={folder}/jobs.log
PartitionName=ci Nodes=ALL Default=YES PriorityTier=1
PartitionName=urgent Nodes=ALL PriorityTier=10
PartitionName=short Nodes=ALL MaxTime=4:00:00
"""


class Cluster:
    def __init__(self, folder):
        self.folder = folder
        self.settings = str(folder / "slurm.conf")
        self.daemons = {}

    def start(self, name, *command):
        with (self.folder / f"{name}.log").open("ab") as log:
            variables = os.environ | {"SLURM_CONF": self.settings}
            self.daemons[name] = subprocess.Popen(command, env=variables, stdout=log, stderr=log, cwd=self.folder)

    def start_node(self, name):
        self.start(name, require_program("slurmd"), "-D", "-N", name)

    def kill(self, name):
        self.daemons[name].kill()
        self.daemons.pop(name).wait()

    def ask(self, *command):
        variables = os.environ | {"SLURM_CONF": self.settings}
        return subprocess.run(command, env=variables, capture_output=True, text=True, cwd=self.folder).stdout.split()

    def wait_until_idle(self):
        wait_for(lambda: self.ask("sinfo", "-h", "-N", "-p", "ci", "-o", "%T") == ["idle"] * len(NODES))


@contextmanager
def slurm_cluster():
    munged, controller = require_program("munged"), require_program("slurmctld")
    if os.geteuid():
        unavailable("Slurm's daemons need root")
    with tempfile.TemporaryDirectory(prefix="slurm-") as name:
        folder, cluster = Path(name), Cluster(Path(name))
        folder.chmod(0o755)
        nodes = [
            f"NodeName={node} NodeHostname=localhost NodeAddr=127.0.0.1 Port={free_port()} CPUs=8"
            f" Features={model} Gres=gpu:{model.lower()}:4\n"
            for node, model in NODES.items()
        ]
        (folder / "slurm.conf").write_text("".join(nodes) + SETTINGS.format(folder=folder, port=free_port()))
        gpus = (
            f"NodeName={node} Name=gpu Type={model.lower()} File={folder}/gpu[0-3]\n" for node, model in NODES.items()
        )
        (folder / "gres.conf").write_text("".join(gpus))
        (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
        for number in range(4):  # Slurm takes only devices for GPUs
            os.mknod(folder / f"gpu{number}", stat.S_IFCHR | 0o666, os.makedev(1, 3))
        (folder / "key").write_bytes(os.urandom(128))
        (folder / "key").chmod(0o400)
        try:
            files = (f"--{kind}-file={folder}/{kind}" for kind in ("key", "pid", "seed"))
            cluster.start("munge", munged, "--foreground", "--force", f"--socket={folder}/munge.sock", *files)
            wait_for((folder / "munge.sock").exists)
            cluster.start("controller", controller, "-D")
            for node in NODES:
                cluster.start_node(node)
            cluster.wait_until_idle()
            yield cluster
        finally:
            for daemon in list(cluster.daemons):
                cluster.kill(daemon)
