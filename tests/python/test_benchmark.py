"""How the benchmark judges a row, on a clock that only the contenders move."""

import importlib.util
import sys
from pathlib import Path

import pytest

PATH = Path(__file__).resolve().parents[2] / "tools/python/benchmark/measure.py"
SPEC = importlib.util.spec_from_file_location("measure", PATH)
measure = sys.modules["measure"] = importlib.util.module_from_spec(SPEC)
SPEC.loader.exec_module(measure)


@pytest.fixture
def judge(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(measure.time, "perf_counter", lambda: clock[0])

    def taking(us):
        def run():
            clock[0] += (us(clock[0]) if callable(us) else us) / 1e6

        return run

    def replay(us):
        return measure.Replay(taking(us), None)

    def row(ours, calls, replayed=None, replays=(), right=True):
        peers = [("peer", taking(us)) for us in calls] + [("peer", replay(us)) for us in replays]
        trial = measure.Trial(1, taking(ours), peers, taking(1), lambda: None, lambda: right)
        trial.graphed = lambda _: replay(replayed)
        return measure.measure(measure.Workload("row", lambda: trial), 0.01)

    return row


@pytest.mark.parametrize(
    ("ours", "peer", "met"),
    [(102.9, 100, True), (103.1, 100, False), (10.9, 10, True), (11.1, 10, False)],
)
def test_a_row_may_trail_by_three_percent_or_a_microsecond(judge, ours, peer, met):
    row = judge(ours, [9 * peer, peer, 1.2 * peer])
    assert (row["us"], row["peers"], row["met"]) == (ours, {"peer": peer}, met)


def test_calls_race_calls_and_replays_race_replays(judge):
    row = judge(20, [21], 15, [15])
    assert row["met"]
    assert row["replay"] == {"us": 15, "peers": {"peer": 15}}
    assert not judge(20, [21], 17, [15])["met"]
    assert not judge(23, [21], 10, [15])["met"]


def test_drift_falls_on_all_alike(judge):
    def slowing(now):
        return 100 * (1 + 5 * now)

    row = judge(slowing, [slowing])
    assert row["us"] > 110
    assert row["us"] == pytest.approx(row["peers"]["peer"], rel=0.01)


def test_wrong_bytes_are_not_timed(judge):
    with pytest.raises(AssertionError, match="row: xcopy wrote the wrong bytes"):
        judge(1, [1], right=False)
