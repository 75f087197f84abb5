"""Replies that must not become values, outages, and recovery."""

import itertools
import os
import struct
import time

import pytest

from harness import sanitizers, wait_for
from harness.collectd import Collectd
from harness.modbus import TRANSPORTS, UP, device_fixture, history, host, named  # noqa: F401
from harness.modbus import data, plugin, poll_once, readings, sim, slave, wait_more, words

TIMEOUT = 0.3
TRUTH = {1: 101, 2: 102, 3: 103}
WRONG = b"\x66\x66"


def late(seconds):
    return lambda frame: time.sleep(seconds) or frame


def resealed(change):
    return lambda frame: sim.with_crc(change(frame[:-4] + WRONG))


def falsified(change):
    return lambda frame: change(frame[:-2] + WRONG)


def noise_then(change):
    def parts(frame):
        yield frame[:3] + WRONG + frame[5:]
        yield change(frame)

    return parts


TCP_FAULTS = {
    "late": falsified(late(1.5 * TIMEOUT)),
    "very_late": falsified(late(4.5 * TIMEOUT)),
    "other_transaction": falsified(lambda frame: b"\x77\x77" + frame[2:]),
    "other_protocol": falsified(lambda frame: frame[:3] + b"\1" + frame[4:]),
    "wrong_length": falsified(lambda frame: frame[:5] + b"\x09" + frame[6:]),
    "other_unit": falsified(lambda frame: frame[:6] + b"\x09" + frame[7:]),
    "other_function": falsified(lambda frame: frame[:7] + b"\4" + frame[8:]),
    "too_much": lambda frame: frame[:5] + b"\7" + frame[6:8] + b"\4" + 2 * WRONG,
    "cut_short": lambda frame: frame[:-1],
    "noise": lambda frame: b"\xff" * 300,
    "gateway_exception": lambda frame: frame[:5] + b"\3\1\x83\x0b",
}
RTU_FAULTS = {
    "late": resealed(late(1.5 * TIMEOUT)),
    "late_into_the_next_request": resealed(late(2.5 * TIMEOUT)),
    "very_late": resealed(late(6.5 * TIMEOUT)),
    "late_twice": [late(2.5 * TIMEOUT), late(1.5 * TIMEOUT)],
    "late_with_several_waiting": [late(4.5 * TIMEOUT), late(1.5 * TIMEOUT)],
    "noise_then_late": noise_then(late(1.5 * TIMEOUT)),
    "other_unit": resealed(lambda frame: b"\x09" + frame[1:]),
    "broadcast": resealed(lambda frame: b"\0" + frame[1:]),
    "other_function": resealed(lambda frame: b"\1\4" + frame[2:]),
    "too_much": resealed(lambda frame: b"\1\3\4" + 2 * WRONG),
    "wrong_checksum": lambda frame: frame[:3] + WRONG + frame[5:],
    "cut_short": lambda frame: frame[:-1],
    "noise": lambda frame: b"\xff" * 300,
}


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_a_bad_reply_never_becomes_a_value(collectd, device, transport):
    """Each fault has a line of its own. Single reads make all replies look alike."""
    faults = TCP_FAULTS if transport == "tcp" else RTU_FAULTS
    lines = {name: device({1: sim.Unit(TRUTH)}, transport, delay=0.02) for name in faults}
    options = f"Timeout {TIMEOUT}\nMaxRegisters 1"
    hosts = [host(line, options, slave(1, *TRUTH), name=name) for name, line in lines.items()]
    daemon = collectd(plugin(words(*TRUTH), *hosts)).start()
    for name, line in lines.items():
        daemon.wait_value(named(3, host=name))
        line.faults.extend(faults[name] if isinstance(faults[name], list) else [faults[name]])
    for name in lines:
        daemon.wait_log(f'"{name}" (')
        wait_for(lambda: "again" in daemon.log(f'"{name}" (')[-1], f"recovery from {name}")
    marks = {name: len(history(daemon, named(3, host=name))) + 3 for name in lines}
    wait_for(
        lambda: all(len(history(daemon, named(3, host=name))) >= marks[name] for name in lines),
        "three more polls of each",
    )
    for name in lines:
        assert {i: set(history(daemon, named(i, host=name))) for i in TRUTH} == {
            i: {value} for i, value in TRUTH.items()
        }, name
        assert daemon.latest()[named("errors-unit", host=name)] > 0, name


@pytest.mark.parametrize("transport", ["tcp", "serial"])
def test_a_stray_reply_does_not_cost_the_right_one(collectd, device, transport):
    stray = TCP_FAULTS["other_transaction"] if transport == "tcp" else RTU_FAULTS["other_unit"]
    line = device({1: sim.Unit({1: 101})}, transport)
    line.faults.append(lambda frame: stray(frame) + frame)
    daemon = poll_once(collectd, plugin(words(1), host(line, slave(1, 1))))
    assert readings(daemon) == {named(1): 101}
    assert len(line.requests) == 1


def test_a_device_that_is_always_too_slow_gives_nothing(collectd, device):
    line = device({1: sim.Unit(TRUTH)}, "serial", delay=0.15)
    options = "Timeout 0.05\nMaxRegisters 1"
    daemon = collectd(plugin(words(*TRUTH), host(line, options, slave(1, *TRUTH)))).start()
    wait_for(lambda: len(line.requests) >= 10, "ten requests")
    for address, value in TRUTH.items():
        assert set(history(daemon, named(address))) <= {value}
    assert 0 in history(daemon, UP)


@pytest.mark.parametrize("behind", [1, 5, 12])
def test_an_rtu_unit_that_runs_behind_gives_gaps_and_then_values(collectd, device, behind):
    """Each reply leaves only when a later request arrives, and so looks prompt."""
    line = device({1: sim.Unit(TRUTH)}, "serial")
    held = []

    def hold_back(frame):
        held.append(frame)
        return held.pop(0) if len(held) > behind else b""

    line.faults.extend([bytes] + (behind + 10) * [hold_back] + [lambda frame: [*held, frame]])
    options = "Timeout 0.03\nInterval 0.03\nMaxRegisters 1"
    daemon = collectd(plugin(words(*TRUTH), host(line, options, slave(1, *TRUTH)))).start()
    wait_for(lambda: not line.faults, "the unit to catch up")
    wait_more(daemon, named(3))
    assert {i: set(history(daemon, named(i))) for i in TRUTH} == {i: {TRUTH[i]} for i in TRUTH}


@pytest.mark.parametrize("answers", ["exceptions", "own_function", "own_requests"])
def test_an_rtu_unit_recovers_from_a_lost_reply_whatever_it_ignores(collectd, device, answers):
    def quirk(request):
        other_function = request.function != sim.HOLDING
        ignored = {"own_function": other_function, "own_requests": other_function or request[4] > 1}
        return b"" if ignored.get(answers) else None

    line = device({1: sim.Unit(TRUTH, quirk=quirk)}, "serial")
    line.faults.append(lambda frame: b"")
    options = "Timeout 0.1\nMaxRegisters 1"
    daemon = collectd(plugin(words(*TRUTH), host(line, options, slave(1, *TRUTH)))).start()
    wait_more(daemon, named(3))
    plain = 2 * [(sim.HOLDING, address, 1) for address in TRUTH]
    wait_for(lambda: [request[2:] for request in line.requests[-6:]] == plain, "plain polls")
    assert {i: set(history(daemon, named(i))) for i in TRUTH} == {i: {TRUTH[i]} for i in TRUTH}


@pytest.mark.parametrize("others", ["refused", "ignored"])
@pytest.mark.parametrize("absent", [0, 4])
def test_an_address_that_an_rtu_unit_ignores_starves_no_other(collectd, device, others, absent):
    def quirk(request):
        if request.function != sim.HOLDING:
            return b"" if others == "ignored" else None
        return b"" if request.address == absent else None

    truth = {2: 102, 6: 106}
    line = device({1: sim.Unit(truth, quirk=quirk)}, "serial")
    config = plugin(words(absent, *truth), host(line, "Timeout 0.05", slave(1, absent, *truth)))
    daemon = collectd(config).start()
    wait_more(daemon, named(6), 5)
    assert {i: set(history(daemon, named(i))) for i in truth} == {i: {truth[i]} for i in truth}
    assert not history(daemon, named(absent))


@pytest.mark.parametrize("transport", ["rtu_over_tcp", "serial"])
def test_an_adapter_may_echo_each_request(collectd, device, transport):
    """The echo of one request here begins with a sound reply, and that of another is one."""
    lookalike = next(
        (id, address)
        for id in range(1, 248)
        for address in range(0x200, 0x300)
        if sim.with_crc(struct.pack(">BBHH", id, sim.HOLDING, address, 1)).endswith(b"\0")
    )
    id, addresses = lookalike[0], [0, lookalike[1], 0x400, 0x9000, 0xFFFF]
    coils = {0x300 + i: 1 for i in range(20)}
    line = device({id: sim.Unit(dict.fromkeys(addresses, 7), coils=coils)}, transport, echo=True)
    blocks = {f"c{at}": data(f"c{at}", at, "RegisterCmd ReadCoils") for at in coils}
    unit = slave(id, *addresses, *blocks)
    daemon = poll_once(collectd, plugin(words(*addresses), *blocks.values(), host(line, unit)))
    assert sorted(readings(daemon).values()) == 20 * [1] + 5 * [7]
    assert len(line.requests) == 6 and not daemon.log("modbus_poll:")


def test_the_log_names_what_came_in_place_of_a_reply(collectd, device):
    changes = {
        "transaction id 0, not 1": lambda frame: b"\0\0" + frame[2:],
        'an RTU frame; set Framing "RTU"': lambda frame: sim.with_crc(frame[6:]),
        "begin no Modbus reply: FF FB 01 FF": lambda frame: b"\xff\xfb\x01\xff\xfb\x03",
    }
    lines = {cause: device({1: sim.Unit(TRUTH)}) for cause in changes}
    for cause, line in lines.items():
        line.faults.extend(9 * [changes[cause]])
    greeting = 'greeting or other text, not Modbus: "Welcome to ?[1mgw'
    lines[greeting] = device({1: sim.Unit(TRUTH)}, greeting=b"Welcome to \x1b[1mgw\r\n")
    hosts = [host(line, "Timeout 0.3", slave(1, 1), name=line.port) for line in lines.values()]
    daemon = collectd(plugin(words(1), *hosts)).start()
    for cause, line in lines.items():
        assert cause in daemon.wait_log(f'host "{line.port}"')[0]
    assert daemon.wait_value(named(1, host=lines[greeting].port)) == 101


def test_a_device_may_take_600_ms(collectd, device):
    line = device({1: sim.Unit(TRUTH)}, delay=0.6)
    daemon = poll_once(collectd, plugin(words(1), host(line, slave(1, 1))))
    assert readings(daemon) == {named(1): 101}


@pytest.mark.parametrize("transport", ["tcp", "serial"])
def test_retries_save_the_poll(collectd, device, transport):
    line = device({1: sim.Unit(TRUTH)}, transport)
    line.faults.append(lambda frame: b"")
    options = f"Timeout {TIMEOUT}\nRetries 3"
    daemon = poll_once(collectd, plugin(words(1), host(line, options, slave(1, 1))))
    assert readings(daemon) == {named(1): 101}
    assert daemon.latest()[named("errors-unit")] >= 1
    assert daemon.latest()[named("total_requests-unit")] == len(line.requests)
    assert not daemon.log("modbus_poll:")


def test_a_device_that_closes_used_connections_loses_nothing(collectd, device):
    line = device({1: sim.Unit(TRUTH)})
    line.faults.extend(itertools.islice(itertools.cycle([bytes, lambda frame: None]), 6))
    config = plugin(words(*TRUTH), host(line, "MaxRegisters 1", slave(1, *TRUTH)))
    daemon = poll_once(collectd, config)
    assert readings(daemon) == {named(i): value for i, value in TRUTH.items()}
    assert len(line.connected_at) == 3 and not daemon.log("modbus_poll:")


def test_an_outage_is_logged_once_and_so_is_its_end(collectd, device):
    line = device({1: sim.Unit(TRUTH)})
    line.close()
    daemon = collectd(plugin(words(1), host(line, slave(1, 1)))).start()
    wait_more(daemon, UP, 5)
    assert set(history(daemon, UP)) == {0} and not readings(daemon)
    device({1: sim.Unit(TRUTH)}, port=line.port)
    wait_more(daemon, named(1))
    start = f'modbus_poll: host "pdu" (127.0.0.1:{line.port}), unit 1:'
    assert daemon.log("modbus_poll:") == [
        f"[error] {start} down: cannot connect: Connection refused",
        f"[notice] {start} answers again",
    ]


def test_a_connection_that_has_gone_deaf_is_replaced(collectd, device):
    line = device({1: sim.Unit(TRUTH)})
    line.faults.append(late(60))
    daemon = collectd(plugin(words(1), host(line, "Timeout 0.2", slave(1, 1)))).start()
    assert daemon.wait_value(named(1)) == 101
    assert len(line.connected_at) >= 2


def test_a_serial_port_may_appear_later(collectd, device, folder):
    line, path = device({1: sim.Unit(TRUTH)}, "serial"), folder / "ttyUSB0"
    daemon = collectd(plugin(words(1), host(f'Device "{path}"\nBaudrate 9600', slave(1, 1))))
    daemon.start().wait_log("cannot open the port: No such file")
    path.symlink_to(line.path)
    assert daemon.wait_value(named(1)) == 101


def test_a_check_keeps_off_the_serial_line_of_a_running_daemon(collectd, device, folder):
    """Either would take the other's replies for its own."""
    line = device({1: sim.Unit(TRUTH)}, "serial")
    daemon = collectd(plugin(words(1), host(line, slave(1, 1)))).start()
    daemon.wait_value(named(1))
    (folder / "check").mkdir()
    status, output = Collectd(folder / "check", plugin(words(2), host(line, slave(1, 2)))).check()
    wait_more(daemon, named(1))
    assert {request.address for request in line.requests} == {1}
    assert status == 0 and "down: the port is locked" in output
    assert not daemon.log("modbus_poll:")


def with_hosts_file(path):
    return {
        "LD_PRELOAD": f"{sanitizers.runtime()} libnss_wrapper.so",
        "NSS_WRAPPER_HOSTS": str(path),
        "NSS_WRAPPER_DISABLE_DEEPBIND": "1",
    }


def test_a_name_is_looked_up_again_on_reconnecting(collectd, device, folder):
    old = device({1: sim.Unit({1: 101})}, address="127.0.0.2")
    device({1: sim.Unit({1: 202})}, address="127.0.0.3", port=old.port)
    hosts = folder / "hosts"
    hosts.write_text("127.0.0.2 pdu.test\n")
    config = plugin(words(1), host(f'Address "pdu.test"\nPort {old.port}', slave(1, 1)))
    daemon = collectd(config, env=with_hosts_file(hosts)).start()
    daemon.wait_value(named(1), lambda value: value == 101)
    hosts.write_text("127.0.0.3 pdu.test\n")
    os.utime(hosts, (1, 1))  # the file is read again only if its time, in seconds, has changed
    old.close()
    assert daemon.wait_value(named(1), lambda value: value != 101) == 202
