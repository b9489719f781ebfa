"""A real trainer on another host, which knows nothing but the broker's address."""

import os
import subprocess
import time

import pytest

from tests.support.lab import results, wait_for

HUB, FAR = "192.0.2.1", "192.0.2.2"  # they exist only inside the two namespaces


@pytest.fixture
def hosts(real_lab):
    hub, far = (f"evo-{name}-{os.getpid()}" for name in ("hub", "far"))

    def ip(line):
        return subprocess.run(["ip", *line.split()], env=real_lab.env).returncode == 0

    if os.geteuid() != 0 or not ip(f"netns add {hub}"):
        pytest.skip("network namespaces need root")
    try:
        assert ip(f"netns add {far}")
        assert ip(f"-n {hub} link add wire type veth peer name wire netns {far}")
        for host, address in (hub, HUB), (far, FAR):
            assert ip(f"-n {host} address add {address}/30 dev wire")
            assert ip(f"-n {host} link set wire up")
            assert ip(f"-n {host} link set lo up")
        yield hub, far, ip
    finally:
        ip(f"netns delete {hub}")
        ip(f"netns delete {far}")


def test_a_worker_gets_the_data_through_redis_and_outlasts_a_partition(real_lab, hosts):
    lab, (hub, far, ip) = real_lab, hosts
    on_hub, on_far = ("ip", "netns", "exec", hub), ("ip", "netns", "exec", far)
    server = lab.launch(*on_hub, "redis-server", "--protected-mode", "no", "--save", "")
    wait_for(lambda: "Ready to accept" in server.out)
    broker = "--broker", f"redis://{HUB}:6379/0"
    worker = lab.worker(*broker, lease=None, inside=on_far)
    search = lab.search(*broker, inside=on_hub)
    worker.says(": ok after")

    # Packets to the worker vanish without any error, as behind a failed switch.
    assert ip(f"-n {hub} route add blackhole {FAR}")
    healed_at = time.monotonic() + 30
    lab.search("--workers", 1, "--out", lab.folder / "undisturbed").ends()
    time.sleep(max(0, healed_at - time.monotonic()))
    assert search.poll() is None
    assert ip(f"-n {hub} route delete blackhole {FAR}")

    search.ends()
    assert results(lab.run) == results(lab.folder / "undisturbed")
    [cached] = worker.cache.iterdir()
    assert cached.read_bytes() == (lab.run / "dataset.npz").read_bytes()
    assert (worker.cache.stat().st_mode | cached.stat().st_mode) & 0o077 == 0
