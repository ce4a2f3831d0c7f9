"""The shipped manifests under a real kubelet, on a node whose sysfs and GPU output are real captures."""

import json
import re

import pytest
import yaml
from support import lab
from support.ansible import ROOT, command, playbook
from support.captured_hosts import NVIDIA_SMI, captured_hosts
from support.jobs import start_up
from support.kubelet_lab import Kubelet
from support.kubernetes_lab import Kubernetes
from support.manual import as_a_clone, blocks, paste
from support.playbooks import said, write_yaml
from support.samples import SAMPLES
from support.simulation import blamed
from support.ssh_lab import run, wait_for

pytestmark = pytest.mark.xdist_group("pods")

MANIFESTS = ROOT / "kubernetes"
*_, DAEMON_SET = yaml.safe_load_all((MANIFESTS / "pods.yml").read_text())
IMAGE = DAEMON_SET["spec"]["template"]["spec"]["containers"][0]["image"]
COLLECTIONS = {"ANSIBLE_COLLECTIONS_PATH": f"{ROOT}/collections:{lab.CACHE}/collections"}
# As the GPU Operator does it, and so only after railcheck's pod has started.
INSTALL_DRIVER = """
mkdir -p /run/nvidia/driver && mount -t tmpfs tmpfs /run/nvidia/driver && mkdir -p /run/nvidia/driver/usr/bin
cp {script} /run/nvidia/driver/usr/bin/nvidia-smi && chmod +x /run/nvidia/driver/usr/bin/nvidia-smi
"""


class Cluster:
    """`worker1` has the kubelet. `play` runs as the account of `access.yml`."""

    def __init__(self, api, node):
        self.api, self.node, self.folder = api, node, api.hosts.folder
        self.inventory = write_yaml(self.folder / "kubernetes.yml", {"plugin": "railcheck.fabric.kubernetes"})
        api.kubectl("apply", *(f"--filename={MANIFESTS}/{name}.yml" for name in ("pods", "access")))
        config = json.loads((api.folder / "config").read_text())
        config["users"][0]["user"]["token"] = api.kubectl(
            "create", "token", "controller", "-n", "railcheck"
        ).strip()
        (api.folder / "limited").write_text(json.dumps(config))
        self.prefix = (*api.prefix, f"KUBECONFIG={api.folder}/limited")
        wait_for(
            lambda: " 1/1 " in api.kubectl("get", "pods", "-n", "railcheck"), "railcheck's pod", pause=0.3
        )
        script = self.folder / "nvidia-smi"
        script.write_text("#!/bin/sh\n" + NVIDIA_SMI.replace(str(SAMPLES), f"/host{SAMPLES.resolve()}"))
        node.shell(INSTALL_DRIVER.format(script=script))

    def play(self, folder, name, *arguments, **variables):
        arguments = ("-i", self.inventory, *arguments)
        return playbook(folder, name, *arguments, env=COLLECTIONS, prefix=self.prefix, **variables)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    if not (lab.CACHE / "collections/.complete").exists():
        lab.unavailable("the lab needs kubernetes.core")
    with captured_hosts(tmp_path_factory.mktemp("pods"), ["gpu1"]) as hosts, Kubernetes(hosts) as api:
        (hosts.home("gpu1") / "bin/nvidia-smi").unlink()
        with Kubelet(api, "gpu1", "worker1", [IMAGE]) as node:
            yield Cluster(api, node)


def test_a_planted_fault_is_found_and_a_node_without_a_pod_is_no_pass(cluster, tmp_path):
    assert cluster.node.shell("/usr/bin/python3 -V || echo none") == "none\n"
    capacity = {"status": {"capacity": {"nvidia.com/gpu": "0"}}}
    cluster.api.kubectl("patch", "node", "gpu1", "--subresource=status", "-p", json.dumps(capacity))
    cluster.api.create({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "cpu1"}})
    rate = cluster.node.home / "infiniband/mlx5_1/ports/1/rate"
    healthy = rate.read_text()
    rate.write_text("200 Gb/sec (2X NDR)\n")
    [block], quickly = blocks("docs/kubernetes.md"), "validate_fabric --become -e fabric_sample_seconds=0"
    *steps, done = paste(
        as_a_clone(tmp_path), block, {"validate_fabric": quickly}, COLLECTIONS, cluster.api.prefix
    )
    assert [step.code for step in steps] == [0, 0, 0], steps
    rate.write_text(healthy)

    failures = {diagnosis[1:] for diagnosis in blamed(done.report) if diagnosis[0] != "warn"}
    assert failures == {("degraded_link", "worker1", "mlx5_1"), ("node_unreachable", "gpu1", None)}, (
        done.output
    )
    assert "it has no railcheck pod in the namespace railcheck" in said(done)
    assert [done.report["measured"][part] for part in ("nodes", "rails", "gpus")] == [1, 8, 8]
    assert done.report["passed"]["optics.rx_power"] == 8 * 4  # From the host's own mlxlink.


def test_what_modules_write_is_kept_on_the_host(cluster, tmp_path):
    remedy = {"remedy": "command", "command": ["sh", "-c", "hostname >/var/lib/ran-on"], "once": "mark"}
    journal = {"folder": "/var/lib/elsewhere", "node": "worker1", "action": "unlock", "holder": {"id": "1"}}
    cluster.node.shell("mkdir /opt/journals; ln -s /opt/journals /var/lib/elsewhere")
    as_the_roles_do = {"environment": {"RAILCHECK_HOST_ROOT": "/host"}}
    tasks = [
        {"railcheck.fabric._repair_remedy": remedy, **as_the_roles_do},
        {"railcheck.fabric._repair_journal": journal, **as_the_roles_do},
        {"railcheck.fabric.gpu_jobs_info": None, "delegate_to": "localhost"},
        {"railcheck.fabric.gpu_jobs_info": None, "vars": {"fabric_host_root": "/mnt"}},
    ]
    write_yaml(tmp_path / "own.yml", [{"hosts": "worker1", "gather_facts": False, "tasks": tasks}])
    done = cluster.play(tmp_path, tmp_path / "own")
    assert "is not mounted at /mnt" in done.output, done.output
    kept = cluster.node.shell("cat /var/lib/ran-on /var/lib/railcheck/done/mark; ls /opt/journals")
    assert kept.split() == ["worker1", "done", "worker1"]


def test_triage_reads_the_log_of_a_container_that_was_restarted(cluster, tmp_path):
    script = 'echo "$LOG"; [ ! -e /kept/ran ] || exec sleep 600; : >/kept/ran; echo "$ERROR"; exit 1'
    error = "[rank3]: RuntimeError: CUDA error: uncorrectable ECC error encountered"
    container = {
        "name": "main",
        "image": IMAGE,
        "command": ["sh", "-c", script],
        "env": [{"name": "LOG", "value": start_up(["worker1"])}, {"name": "ERROR", "value": error}],
        "volumeMounts": [{"name": "kept", "mountPath": "/kept"}],
    }
    pod = {
        "nodeName": "worker1",
        "hostNetwork": True,
        "restartPolicy": "OnFailure",
        "containers": [container],
    }
    template = {"spec": {**pod, "volumes": [{"name": "kept", "emptyDir": {}}]}}
    api = cluster.api
    api.create(
        {
            "apiVersion": "batch/v1",
            "kind": "Job",
            "metadata": {"name": "llama"},
            "spec": {"template": template},
        }
    )
    api.kubectl(
        "create",
        "rolebinding",
        "triage",
        "--clusterrole=railcheck-triage",
        "--serviceaccount=railcheck:controller",
    )
    wait_for(lambda: re.search(r"Running +1 ", api.kubectl("get", "pods")), "the restart", pause=0.3)

    done = cluster.play(
        tmp_path,
        "triage_job",
        fabric_job_namespace="default",
        fabric_job_name="llama",
        fabric_sample_seconds=0,
    )
    lead = done.report["diagnoses"][0]
    assert (done.report["verdict"], lead["hosts"], lead["layer"]) == ("fail", ["worker1"], "gpu"), done.output
    assert ".main.previous:" in said(done)
    assert done.report["measured"]["rails"] == 8


def test_the_other_manifests_are_accepted_and_give_no_more_than_they_must(cluster, tmp_path):
    def may(*what):
        return run(*cluster.prefix, "kubectl", "auth", "can-i", *what).stdout.strip() == "yes"

    cluster.api.kubectl(
        "apply", "--dry-run=server", "--validate=strict", "--warnings-as-errors", "-f", MANIFESTS
    )
    assert not may("patch", "nodes")
    cluster.api.kubectl("apply", "-f", MANIFESTS / "access-to-drain.yml")
    assert not may("create", "pods", "--subresource=exec", "-n", "default")
    options = "scheduler=kubernetes node=worker1 reason=test"
    argv = ("ansible", "localhost", "-m", "railcheck.fabric.scheduler_drain", "-a", options)
    done = command(tmp_path, *argv, env=COLLECTIONS, prefix=cluster.prefix)
    assert (list(cluster.api.out_of_service()), cluster.api.leftovers()) == (["worker1"], []), done.output
