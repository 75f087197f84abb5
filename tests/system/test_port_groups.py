"""What a host's ports have in common is put down to their group, and hides no single port."""

import os

import pytest

from harness.ports import HDR, Host

pytestmark = pytest.mark.skipif(os.geteuid(), reason="needs root, to mount a made-up /sys")


def test_an_outage_of_the_subnet_manager_is_one_fault_and_hides_no_cable(folder):
    host = Host(folder, 8)
    host.sweep()
    for card in host.cards:
        card.set(state="2: INIT")
    host.cards[3].down()
    faults = host.sweep(after=10).faults
    assert set(faults) == {"infiniband_ports", "mlx5_3"}
    assert "7 together" in faults["infiniband_ports"]
    assert "subnet manager" in faults["infiniband_ports"] and "its cable" in faults["mlx5_3"]
    assert host.run("status", "mlx5_0").returncode == 3
    host.sweep(after=600)
    for card in host.cards:
        card.up()
    assert set(host.sweep(after=10).faults) <= {"mlx5_3"}


def test_a_switch_that_restarts_makes_no_cable_flap(folder):
    host = Host(folder, 4)
    host.sweep()
    for restarts in (1, 2):
        for card in host.cards:
            card.count(link_downed=2 * restarts)
        done = host.sweep(after=600)
        assert (done.faults, list(done.warnings)) == ({}, ["infiniband_ports"])
    host.cards[1].count(link_downed=7)
    assert list(host.sweep(after=600).faults) == ["mlx5_1"]


def test_an_outage_that_begins_and_ends_unevenly_is_the_groups(folder):
    host = Host(folder, 8)
    host.sweep()
    for card in host.cards[:7]:
        card.set(state="2: INIT")
    host.sweep(after=10)
    host.cards[7].set(state="2: INIT")
    assert list(host.sweep(after=10).faults) == ["infiniband_ports"]
    host.cards[0].up()
    assert list(host.sweep(after=10).faults) == ["infiniband_ports"]
    for card in host.cards[:7]:
        card.up()
    assert list(host.sweep(after=10).faults) == ["mlx5_7"]


def test_ports_that_all_keep_flapping_are_a_fault(folder):
    host = Host(folder, 2)
    host.sweep()
    for card in host.cards:
        card.count(link_downed=40)
    assert "together 40 times" in host.sweep(after=3600).faults["infiniband_ports"]


def test_a_neighbour_that_stays_down_hides_no_flapping(folder):
    host = Host(folder, 2)
    host.sweep()
    for card in host.cards:
        card.down()
    host.sweep(after=10)
    host.cards[0].up()
    host.sweep(after=60)
    host.run("baseline", "accept", "mlx5_1")
    assert not host.sweep(after=2 * 86400).faults
    host.cards[0].count(link_downed=4)
    assert list(host.sweep(after=10).faults) == ["mlx5_0"]


def slow_together(folder, count):
    host = Host(folder, count)
    host.sweep()
    for card in host.cards:
        card.set(rate=HDR)
    assert list(host.sweep(after=10).faults) == ["infiniband_ports"]
    return host


def test_what_is_accepted_of_a_group_lasts_through_a_reboot(folder):
    host = slow_together(folder, 8)
    host.run("baseline", "accept", "infiniband_ports")
    host.reboot(uptime_seconds=60)
    for card in host.cards[3:]:
        card.down()
    assert not host.sweep(after=100).faults
    for card in host.cards:
        card.up()
    host.set_uptime(400)
    assert host.sweep(after=300).is_clean


def test_a_reset_of_a_group_leaves_its_members_other_faults(folder):
    host = slow_together(folder, 4)
    host.cards[0].count(link_downed=9)
    host.sweep(after=10)
    host.run("baseline", "reset", "infiniband_ports")
    assert list(host.sweep(after=10).faults) == ["mlx5_0"]
