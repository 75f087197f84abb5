"""Alarms that clear when they are read, through collectd."""

import time

import pytest

from harness import wait_for
from harness.modbus import TRANSPORTS, data, device_fixture, history, host, named  # noqa: F401
from harness.modbus import plugin, poll_once, readings, sim, slave, wait_more, words

LEAK = named("bool-leak")


def leak_at(address, options=""):
    return data("leak", address, options, type="bool")


@pytest.mark.parametrize("transport", ["tcp", "serial"])
def test_an_alarm_beside_a_zero_half_is_published(collectd, device, transport):
    unit = sim.Unit({0: 7, 1: 1, 2: 0}, clearing=[1, 2])
    blocks = words(0) + leak_at(1, "RegisterType Uint32\nBit 16")
    blocks += data("door", 1, "RegisterType Uint32\nBit 0") + data("all", 1, "RegisterType Uint32")
    line = device({1: unit}, transport)
    daemon = poll_once(collectd, plugin(blocks, host(line, slave(1, 0, "leak", "door", "all"))))
    assert readings(daemon) == {
        named(0): 7,
        LEAK: 1,
        named("gauge-door"): 0,
        named("gauge-all"): 1 << 16,
    }


@pytest.mark.parametrize("transport", TRANSPORTS)
@pytest.mark.parametrize("lost", [1, 2, 5])
def test_an_alarm_after_lost_requests_is_published_once(collectd, device, transport, lost):
    """Its neighbours are not configured, and clear too."""
    unit = sim.Unit({3: 103, 4: 1, 5: 0, 6: 1}, inputs={3: 1, 5: 1}, clearing=[4, 5, 6])
    line = device({1: unit}, transport)
    config = plugin(words(3), leak_at(5), host(line, "Timeout 0.2", slave(1, 3, "leak")))
    daemon = collectd(config).start()
    daemon.wait_value(LEAK)
    silences = iter(lost * [b""])

    def lose_and_leak(request):
        if (silence := next(silences, None)) is None:
            unit.quirk = lambda request: None
            unit.tables[sim.HOLDING][5] = 1
        return silence

    unit.quirk = lose_and_leak
    wait_for(lambda: 1 in history(daemon, LEAK), "the leak")
    wait_more(daemon, LEAK)
    assert history(daemon, LEAK).count(1) == 1 and set(history(daemon, named(3))) == {103}
    reads = {request[2:] for request in line.requests if request.function <= sim.INPUT}
    assert reads == {(sim.HOLDING, 3, 1), (sim.HOLDING, 5, 1)}


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_an_alarm_in_a_late_reply_is_published(collectd, device, transport):
    """It arrives while another unit is asked."""
    line = device({1: sim.Unit({5: 1}, clearing=[5]), 2: sim.Unit({5: 105})}, transport)
    line.faults.append(lambda frame: time.sleep(0.6) or frame)
    units = slave(1, "leak", options="Timeout 0.3"), slave(2, 5, options="Timeout 5")
    daemon = collectd(plugin(words(5), leak_at(5), host(line, *units))).start()
    wait_more(daemon, LEAK)
    assert history(daemon, LEAK).count(1) == 1 and set(history(daemon, named(5, 2))) == {105}


@pytest.mark.parametrize("transport", ["tcp", "rtu_over_tcp"])
def test_an_alarm_in_a_late_reply_outlives_its_connection(collectd, device, transport):
    """The second time-out in a row ends the connection."""
    silences = iter([b""])
    unit = sim.Unit({5: 1}, clearing=[5], quirk=lambda request: next(silences, None))
    line = device({1: unit}, transport)
    line.faults.append(lambda frame: time.sleep(0.3) or frame)
    options = "Timeout 0.2\nRetries 1\nInterval 1.5"
    daemon = collectd(plugin(leak_at(5), host(line, options, slave(1, "leak")))).start()
    wait_more(daemon, LEAK, 2)
    assert history(daemon, LEAK).count(1) == 1
