"""Ranks in network namespaces of their own, with nothing between them but a virtual cable."""

import json
import os
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
from launching import CHECKPOINT, MODEL, TRAIN, assert_same_run, read_checkpoint, settings

# These addresses are set aside for tests, and exist only within the two namespaces.
NETWORK, ADDRESSES = "198.18.0.0/30", ["198.18.0.1", "198.18.0.2"]
CABLE = "cable"
# In place of ssh. The far side gets a host name of its own, as another machine would have.
AGENT = """#!/bin/sh
shift
exec ip netns exec {far} unshare --uts sh -c "hostname far && $*"
"""


def ip(*arguments):
    return subprocess.run(["ip", *arguments], capture_output=True, text=True, check=True).stdout


@pytest.fixture
def namespaces():
    if not shutil.which("ip"):
        pytest.skip("iproute2 is not installed")
    near, far = names = [f"surd-test-{os.getpid()}-{end}" for end in ("near", "far")]
    with ExitStack() as stack:
        try:
            for name in names:
                ip("netns", "add", name)
                stack.callback(ip, "netns", "delete", name)  # the cable goes with it
            ip("-n", near, "link", "add", CABLE, "type", "veth", "peer", CABLE, "netns", far)
            ip("netns", "exec", far, "unshare", "--uts", "true")
        except subprocess.CalledProcessError as error:
            pytest.skip(f"cannot make network namespaces here: {error.stderr.strip()}")
        for name, address in zip(names, ADDRESSES, strict=True):
            ip("-n", name, "address", "add", f"{address}/30", "dev", CABLE)
            for link in ("lo", CABLE):
                ip("-n", name, "link", "set", link, "up")
        yield names


def bytes_sent(namespace):
    link = json.loads(ip("-n", namespace, "-json", "-statistics", "link", "show", CABLE))[0]
    return link["stats64"]["tx"]["bytes"]


def test_gradients_cross_a_network(surd, mpirun, namespaces):
    near, far = namespaces
    agent = Path("agent").absolute()
    agent.write_text(AGENT.format(far=far))
    agent.chmod(0o700)
    mpirun.start = ["ip", "netns", "exec", near, *mpirun.start]
    mpirun.wiring = ["--host", f"localhost:1,{ADDRESSES[1]}:1", *settings(plm_rsh_agent=agent)]
    mpirun.wiring += settings(btl="self,tcp", btl_tcp_if_include=NETWORK)
    mpirun.wiring += settings(oob_tcp_if_include=NETWORK)
    train = ["train", MODEL.replace("8", "4000"), *TRAIN[2:], "--optimizer=sgd", "--clip-norm=1"]

    def traffic(steps):
        before = [bytes_sent(name) for name in namespaces]
        mpirun([[*train, "-o", CHECKPOINT, "--force", f"--steps={steps}"]] * 2)
        return [bytes_sent(name) - sent for name, sent in zip(namespaces, before, strict=True)]

    few, many = traffic(7), traffic(21)
    surd(*train, "-o", "plain.safetensors", "--steps=21")
    assert_same_run(CHECKPOINT, "plain.safetensors")
    # Each of two ranks must send as much as the gradients take; batch norm's sums add to that.
    arrays = read_checkpoint(CHECKPOINT)[0]
    gradients = sum(arrays[name].nbytes for name in ("w1", "w2", "gain", "bias"))
    for short, long in zip(few, many, strict=True):
        assert gradients < (long - short) / 14 < 2 * gradients
