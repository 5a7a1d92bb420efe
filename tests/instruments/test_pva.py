"""PVAccess, against EPICS base's own PVA IOC. The contract suite has the rest."""

import signal
import sys
import time

import numpy as np
import psutil
import pytest

from labscout.instruments import Fault, InstrumentSettings, Refusal, Unreachable, check, connect
from labscout.instruments.epics.names import search_settings
from labscout.instruments.waiting import wait_until
from soft_ioc import SoftIoc

CAMERA = {"kind": "area_detector", "camera": "pva://C:cam1:", "plugin": "pva://C:Pva1:"}
CAMERA |= {"image": "pva://C:Pva1:Image"}


def settings_of(ioc, **changes):
    return InstrumentSettings(**ioc.block | changes)


def test_an_ntndarray_is_a_frame_whose_marks_stay_out_of_sums(pva_ioc, take, measure):
    settings = settings_of(pva_ioc, detector=None, detectors={"eiger": CAMERA}, timeout=3)
    assert check(settings) == []
    it = take(settings)
    signal = measure(it, [2]).signals["eiger"]
    assert signal.values.tolist() == [[3, -1, 40000], [1, 5, -2]]
    assert settings.signals["eiger"].spectrum_of(signal).values.tolist() == [4, 5, 40000]
    for pv, value, error, words in (
        ("Codec", "blosc", Refusal, "compressed by blosc"),
        ("Number.DISA", 1, Fault, "no new frame"),
    ):
        pva_ioc.client.put(f"pva://C:Pva1:{pv}", value)
        with pytest.raises(error, match=words):
            it.acquire([2])
        pva_ioc.client.put(f"pva://C:Pva1:{pv}", type(value)())


@pytest.mark.parametrize(
    ("pv", "value"),
    [("Shutter", "Open"), ("Shutter", 0), ("Text", "/data/" + "é" * 60), ("Label", 3.25)],
)
def test_states_paths_and_numbers_are_written_and_read_back(pva_ioc, take, pv, value):
    take(settings_of(pva_ioc)).write({f"pva://C:{pv}": value})
    found = pva_ioc.client.get([f"pva://C:{pv}"], text=isinstance(value, str))
    assert found[f"pva://C:{pv}"].equals(value)


def test_a_write_that_cannot_be_made_says_why(pva_ioc):
    with pytest.raises(Refusal, match="no write access"):
        pva_ioc.client.put("pva://C:Guarded:Time", 1)
    with pytest.raises(Fault, match="its states are Closed, Open"):
        pva_ioc.client.put("pva://C:Shutter", "Ajar")


def test_a_put_completes_when_its_record_has(pva_ioc):
    began = time.monotonic()
    pva_ioc.client.put("pva://C:Slow:Go.PROC", 1)
    assert time.monotonic() - began > 0.6


def test_an_array_that_is_not_full_is_noticed(pva_ioc, take, measure):
    it = take(
        settings_of(pva_ioc, detector={"trigger": "pva://C:Long.PROC", "data": "pva://C:Long"})
    )
    with pytest.raises(Fault, match="3 of its 2048"):
        measure(it, [2])


def test_a_brief_dip_and_a_disabled_record_are_seen(pva_ioc, take):
    it, client = take(settings_of(pva_ioc)), pva_ioc.client
    assert wait_until(lambda: not it.blocked(), 30)
    since = time.monotonic()
    for current in (0, 200):
        client.put("pva://C:Beam", current)
    assert wait_until(lambda: "is 0, not above 50" in (it.guards[0].objection(since) or ""), 30)
    client.put(interlock := "pva://C:x:interlock:with:a:name:of:over:forty:letters", 1)
    try:
        with pytest.raises(Fault, match="disabled: pva://C:x:interlock"):
            it.move([3])
    finally:
        client.put(interlock, 0)


def test_one_pv_has_one_lock_whatever_the_protocol(pva_ioc, soft_ioc, take):
    take(settings_of(pva_ioc))
    with pytest.raises(Refusal, match="in use"):
        take(InstrumentSettings(**soft_ioc[0]))
    with pytest.raises(ValueError, match="would move an axis"):
        settings_of(pva_ioc, at_start={"C:x:SP": 1})


def test_a_missing_pv_and_a_missing_extra_are_named(pva_ioc, monkeypatch):
    (problem,) = check(settings_of(pva_ioc, log={"t": "pva://C:Nothing"}, timeout=2))
    assert "pva://C:Nothing" in problem and "EPICS_PVA_ADDR_LIST" in problem
    monkeypatch.setitem(sys.modules, "p4p.client.raw", None)
    (problem,) = check(settings_of(pva_ioc))
    assert "pip install '.[pva]'" in problem


@pytest.mark.parametrize(
    ("addresses", "ca", "pva"),
    [
        (["a:5064"], "a:5064", "a"),
        (["pva://b:5076"], "b", "b:5076"),
        (["a:1", "pva://b:2", "c"], "a:1 c", "b:2 c"),
    ],
)
def test_given_addresses_neither_protocol_broadcasts(addresses, ca, pva):
    for protocol, listed in (("CA", ca), ("PVA", pva)):
        found = search_settings(addresses, protocol)
        assert found[f"EPICS_{protocol}_ADDR_LIST"] == listed
        assert found[f"EPICS_{protocol}_AUTO_ADDR_LIST"] == "NO"


@pytest.mark.slow
def test_the_servers_take_connections_on_loopback_alone(pva_ioc, pva_sim):
    for process in (pva_ioc.process, pva_sim.process):
        sockets = psutil.Process(process.pid).net_connections()
        assert {one.laddr.ip for one in sockets if one.status == "LISTEN"} == {"127.0.0.1"}


@pytest.mark.slow
def test_an_ioc_that_freezes_or_dies_gives_no_reading_and_gets_no_late_write(tmp_path, measure):
    with (
        SoftIoc(tmp_path, pva=True) as ioc,
        connect(settings_of(ioc, timeout=3, guards=[]), holder="a test") as it,
    ):
        measure(it, [5])
        ioc.process.send_signal(signal.SIGSTOP)
        with pytest.raises(Unreachable):
            it.acquire([5])
        put = ioc.client.begin("pva://C:x:SP", 7)
        ioc.kill()
        assert put.done.wait(30)
        with pytest.raises(Unreachable):
            ioc.client.finished("pva://C:x:SP", put)
        ioc.boot()
        assert np.array_equal(measure(it, [5]).spectrum, [3, 1, 40000, 1, 5, 9])
        assert ioc.client.numbers(["pva://C:x:SP"]) == {"pva://C:x:SP": 5}


def test_a_scalar_the_log_and_the_lock_may_be_pva_beside_channel_access(pva_ioc, take, measure):
    ca = f"127.0.0.1:{pva_ioc.ports['EPICS_CA_SERVER_PORT']}"
    detectors = {"i0": {"kind": "scalar", "pv": "pva://C:Beam"}}
    detectors["spec"] = {"trigger": "C:Counts.PROC", "data": "C:Counts"}
    changes = {"detector": None, "detectors": detectors, "monitor": "i0", "lock": "pva://C:Lock"}
    changes |= {"log": {"x_set": "pva://C:x:SP"}, "addresses": [ca, *pva_ioc.block["addresses"]]}
    reading = measure(take(settings_of(pva_ioc, **changes)), [3])
    assert (reading.monitor, reading.logged) == (200, {"x_set": 3})
    assert reading.signals["spec"].values[2] == 40000
    assert "@" in pva_ioc.client.get(["pva://C:Lock"], text=True)["pva://C:Lock"].text
