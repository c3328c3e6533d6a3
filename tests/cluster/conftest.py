"""These tests start clusters that kill processes by name and open ports. They run only as root, in
network and process namespaces of their own, as `.ci/run` provides."""

import os
import socket

import pytest


@pytest.fixture(autouse=True, scope="session")
def _needs_namespaces():
    is_alone = [name for _, name in socket.if_nameindex() if name.startswith(("e", "w"))] == []
    if os.geteuid() != 0 or not is_alone or os.getpid() > 100:
        pytest.fail(
            "run these under `unshare --net --pid --fork --mount --mount-proc`", pytrace=False
        )
