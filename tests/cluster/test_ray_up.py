"""The real `ray up` on the shipped cluster.yaml, with moto for AWS and namespaces for machines.

What the sandbox makes us override:
- the three EDIT values, a subnet and a key pair, all made in moto;
- each node's private address, and `use_internal_ips`, since moto's machines exist only as records;
- the SSH user, which is root;
- the set-up commands: there is no package index, so nodes use this test's own Python;
- one worker at most, with two cores, and `resources.device=cpu`, since its GPU is only declared.
"""

import base64
import json
import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import boto3
import numpy as np
import pytest
from moto.ec2.exceptions import EC2ClientError
from moto.ec2.models import EC2Backend
from moto.server import ThreadedMotoServer
from ruamel.yaml import YAML

from edgenoise import study
from support import (
    COMMAND,
    REPOSITORY,
    arguments_for,
    assert_same_figures,
    random_edges,
    refusing_server,
    run_cli,
)

CLIENT, HEAD, WORKER = "10.0.0.9", "10.0.0.10", "10.0.0.20"
BIN, KEY, JOBS = Path(sys.executable).parent, "5ec2e7" * 6 + "abcd", "http://127.0.0.1:8265"
AWS = {
    "AWS_ENDPOINT_URL": f"http://{CLIENT}:5000",
    "AWS_ACCESS_KEY_ID": "testing",
    "AWS_SECRET_ACCESS_KEY": "testing",
    "AWS_DEFAULT_REGION": "us-west-2",
    "AWS_EC2_METADATA_DISABLED": "true",
}
SETTINGS = {
    "data.edges": "edges.txt",
    "train.iterations": 60,
    "train.eval_every": 20,
    "seeds": 2,
    "search.space.noise.rate": [0.1, 0.2, 0.3],
    "search.sampler": "grid",
    "search.confirm": 2,
    "resources.checkpoint_seconds": 0,
    "resources.device": "cpu",
}


def shell(command, **options):
    done = subprocess.run(
        command, shell=True, capture_output=True, text=True, timeout=400, **options
    )
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


def start_machine(stack, base, address, environment):
    """An SSH server with its own network, processes, home and temporary folder."""
    home, link = base / address, f"to{address.rpartition('.')[2]}"
    home.mkdir()
    (home / "passwd").write_text(f"root:x:0:0::{home}:/bin/bash\nsshd:x:100:100::/:/bin/false\n")
    (home / ".bashrc").touch()
    variables = " ".join(f"{k}={v}" for k, v in (environment | {"TMPDIR": base / "t"}).items())
    options = f"""HostKey {base}/key\nAuthorizedKeysFile {base}/key.pub\nStrictModes no
PermitRootLogin yes\nPidFile none\nSetEnv {variables}\n"""
    (home / "sshd_config").write_text(options)
    script = f"""mount --bind {home}/passwd /etc/passwd && mount -t tmpfs none {base}/t
mount -t tmpfs none /run && mkdir /run/sshd && echo ready && read _
ip link set lo up && ip link set in up && ip address add {address}/24 dev in
ip route add default via {CLIENT} && /usr/sbin/sshd -D -f {home}/sshd_config & wait"""
    flags = ["--net", "--pid", "--mount", "--fork", "--mount-proc", "--kill-child"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    machine = stack.enter_context(
        subprocess.Popen(["unshare", *flags, "bash", "-c", script], **pipes)
    )
    stack.callback(machine.kill)
    machine.stdout.readline()
    shell(f"ip link add {link} master lan up type veth peer name in netns {machine.pid}")
    machine.stdin.close()


def prepare_account(base):
    """What docs/cluster.md asks a user to make, and the overrides that follow from it."""
    ec2 = boto3.client("ec2")
    network = ec2.create_vpc(CidrBlock="10.0.0.0/16")["Vpc"]["VpcId"]
    subnet = ec2.create_subnet(VpcId=network, CidrBlock="10.0.0.0/24")["Subnet"]["SubnetId"]
    group = ec2.create_security_group(GroupName="edgenoise", Description="-", VpcId=network)
    ec2.import_key_pair(KeyName="test", PublicKeyMaterial=(base / "key.pub").read_bytes())
    boto3.client("iam").create_instance_profile(InstanceProfileName="edgenoise-head")
    boto3.client("ssm").put_parameter(Name="/edgenoise/wandb-key", Value=KEY, Type="SecureString")
    boto3.client("s3").create_bucket(
        Bucket="lab", CreateBucketConfiguration={"LocationConstraint": "us-west-2"}
    )
    return {"SubnetIds": [subnet], "SecurityGroupIds": [group["GroupId"]], "KeyName": "test"}


def write_cluster_file(base, overrides):
    cluster = YAML(typ="safe").load(REPOSITORY / "cluster.yaml")
    kinds = cluster["available_node_types"]
    for name, address in (("head", HEAD), ("gpu", WORKER)):
        kinds[name]["node_config"] |= overrides | {"PrivateIpAddress": address}
    kinds["gpu"]["resources"]["CPU"] = 2
    kinds["gpu"]["max_workers"] = cluster["max_workers"] = 1
    cluster["provider"]["use_internal_ips"] = True
    cluster["auth"] = {"ssh_user": "root", "ssh_private_key": str(base / "key")}
    cluster["setup_commands"] = [f"echo 'export PATH={BIN}:$PATH' >> ~/.bashrc"]
    cluster["head_setup_commands"] = ["echo pinned > ~/edgenoise/study/.versions"]
    cluster["worker_setup_commands"] = ["grep pinned ~/edgenoise/study/.versions"]
    (base / "cluster.yaml").write_text(json.dumps(cluster))


@pytest.fixture(scope="module")
def cluster():
    with ExitStack() as stack:
        base = Path(
            stack.enter_context(TemporaryDirectory(prefix="en"))
        )  # sockets need short paths
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        for name, value in (
            AWS | {"HOME": base, "PATH": f"{BIN}:{os.environ['PATH']}", "no_proxy": "*"}
        ).items():
            patch.setenv(name, str(value))
        (base / "t").mkdir()
        shell(f"ip link add lan up type bridge && ip address add {CLIENT}/24 dev lan")
        stack.callback(shell, "ip link delete lan")
        shell(f"ssh-keygen -q -t rsa -N '' -f {base}/key")
        moto = ThreadedMotoServer(CLIENT, 5000, verbose=False)
        moto.start()
        stack.callback(moto.stop)
        wandb_url, shown = stack.enter_context(refusing_server(CLIENT))
        for address in (HEAD, WORKER):
            start_machine(stack, base, address, AWS | {"WANDB_BASE_URL": wandb_url})
        write_cluster_file(base, prepare_account(base))
        shell(
            f"ray up -y --no-config-cache --disable-usage-stats {base}/cluster.yaml", cwd=REPOSITORY
        )
        forward = ["ray", "dashboard", "--no-config-cache", str(base / "cluster.yaml")]
        tunnel = subprocess.Popen(
            forward, cwd=REPOSITORY, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL
        )
        stack.callback(tunnel.kill)
        shell(
            "until (: < /dev/tcp/127.0.0.1/8265) 2> /dev/null; do sleep 0.2; done",
            executable="bash",
        )
        yield base, shown


def on(base, address, command):
    options = f"-i {base}/key -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null"
    return shell(f"ssh -q {options} root@{address} '{command}'")


def instances():
    return [
        each
        for r in boto3.client("ec2").describe_instances()["Reservations"]
        for each in r["Instances"]
    ]


def test_a_study_outlives_its_client_scales_a_worker_up_and_comes_back(cluster, monkeypatch):
    base, shown = cluster
    np.savetxt("edges.txt", random_edges(60, 300).T, "%d")
    arguments = ["run", *arguments_for(SETTINGS), f"--address={JOBS}", "--out=s3://lab/first"]
    assert len(instances()) == 1

    def no_quota(*_, **__):
        raise EC2ClientError("MaxSpotInstanceCountExceeded", "Max spot instance count exceeded")

    with monkeypatch.context() as patch:
        patch.setattr(EC2Backend, "run_instances", no_quota)
        job = run_cli(*arguments, "--detach").stdout.strip()
        with subprocess.Popen([*COMMAND, *arguments], stderr=subprocess.PIPE, text=True) as client:
            reason = next(line for line in client.stderr if "autoscaler" in line)
            client.kill()
    assert "gpu worker: (MaxSpotInstanceCountExceeded): Max spot instance count" in reason
    followed = run_cli(*arguments, timeout=150)
    assert job in followed.stderr
    assert followed.stdout.startswith("Of a node's hidden links")
    assert [each["InstanceType"] for each in instances()] == ["m7i.xlarge", "g5.xlarge"]
    expected = study.run(SETTINGS, {"resources.concurrency": 1})
    assert_same_figures(study.load("results/lab/first"), expected)
    assert study.predict("results/lab/first", top=5).equals(study.predict(expected, top=5))

    # The bucket alone is enough, on a machine that has never seen the study or its data.
    Path("elsewhere").mkdir()
    Path("edges.txt").rename("elsewhere/edges.txt")
    monkeypatch.chdir("elsewhere")
    restored = study.run(SETTINGS, out="s3://lab/first")
    assert restored.trials.seconds.equals(study.load("../results/lab/first").trials.seconds)

    assert base64.b64decode(shown[0].split()[1]).decode().endswith(KEY)
    assert KEY not in shell(f"ray job list --address {JOBS}")
    for address in (HEAD, WORKER):
        assert on(base, address, f"grep -rlD skip {KEY} ~ {base}/t || true") == ""


def test_a_job_can_be_stopped_and_its_finished_trials_are_fetched(cluster, monkeypatch):
    monkeypatch.setattr("edgenoise.study.execution.ray.uploads.PIECE_BYTES", 200_000)
    endless = SETTINGS | {
        "data.name": "citations",
        "search.sampler": "random",
        "search.trials": 5000,
    }
    del endless["data.edges"]
    job = study.submit(endless, address=JOBS)
    command = [BIN / "edgenoise", "run", *arguments_for(endless), f"--address={JOBS}", "--out=out"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as client:
        next(line for line in client.stderr if "best val auc" in line)
        shell(f"ray job stop --address {JOBS} {job}")
        assert "the job was stopped" in client.stderr.read()
    assert "complete" in study.load("out").trials.status.tolist()


def test_the_job_server_needs_the_token_and_the_tunnel(cluster):
    stranger = os.environ | {"RAY_AUTH_TOKEN": "wrong"}
    assert (
        "refused the token"
        in run_cli("run", "quickstart", f"--address={JOBS}", env=stranger, expect=2).stderr
    )
    assert (
        "no job server"
        in run_cli("run", "quickstart", f"--address=http://{HEAD}:8265", expect=2).stderr
    )


def test_a_request_that_no_node_can_meet_and_a_missing_bucket_are_errors(cluster):
    assert (
        "no machine of the cluster"
        in run_cli("run", "quickstart", "resources.cpus=64", f"--address={JOBS}", expect=1).stderr
    )
    assert (
        "cannot write to s3://absent/x"
        in run_cli("run", "quickstart", "--out=s3://absent/x", expect=2).stderr
    )
