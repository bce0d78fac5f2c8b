"""Verifies and times the contenders of one workload."""

import collections
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import xcopy

Run = Callable[[], object]
Row = dict[str, Any]

# Width, pitch and offset, in bytes.
ROW_SHAPES = [
    (1, 3, 0), (4, 16, 0), (8, 4096, 0), (16, 64, 0), (64, 256, 0), (256, 1024, 0),
    (1000, 1031, 1), (1920, 2048, 3), (5760, 6144, 0), (65536, 131072, 0),
]  # fmt: skip
BLOCK_SIZES = [256, 576, 4 << 10, 32 << 10, 256 << 10, 2 << 20]
TILE_SHAPES = [(side, pixel) for side in (16, 64, 224) for pixel in (1, 3)]


@dataclass
class Trial:
    """One copy, in xcopy's form and in every form that a peer has."""

    payload: int
    ours: Run
    peers: list[tuple[str, Run]]  # a peer counts by its fastest form
    flat: Run
    reset: Run  # fills the destination with a guard
    is_right: Callable[[], bool]
    wait: Run = lambda: None
    calls: int = 1  # in one sample: many, where the host's time is what counts
    lead: tuple[str, float] | None = None  # a peer, and the factor by which to beat it
    graphed: Callable[[Run], Run] | None = None  # captures a run, if this one can be captured


class Workload(NamedTuple):
    name: str
    prepare: Callable[[], Trial]


def size_name(size: int) -> str:
    shift, unit = next((s, u) for s, u in [(20, "M"), (10, "K"), (0, "")] if size % (1 << s) == 0)
    return f"{size >> shift}{unit}"


def widest(*sizes: int, most: int = 16) -> int:
    """The widest element that divides all the sizes. Peers are faster with fewer elements."""
    return next(n for n in (16, 8, 4, 2, 1) if n <= most and not any(s % n for s in sizes))


def _sample(trial: Trial, run: Run) -> float:
    start = time.perf_counter()
    for _ in range(trial.calls):
        run()
    trial.wait()
    return (time.perf_counter() - start) / trial.calls * 1e6


def _time(trial: Trial, run: Run, seconds: float, rival: float = float("inf")) -> float:
    """The median, in microseconds. A form that is far behind its own peer's best gets two tries."""
    samples = [_sample(trial, run)]
    deadline = time.perf_counter() + seconds
    while seconds and len(samples) < 40 and (len(samples) < 5 or time.perf_counter() < deadline):
        samples.append(_sample(trial, run))
        if min(samples) > 2 * rival:
            return min(samples)
    return statistics.median(samples)


def _verify(trial: Trial, name: str, run: Run) -> None:
    trial.reset()
    trial.wait()
    run()
    trial.wait()
    if not trial.is_right():
        raise AssertionError(f"{name} wrote the wrong bytes")


def _calls() -> collections.Counter[str]:
    calls = collections.Counter[str]()
    for counter in xcopy.counters():
        calls[counter.backend] += counter.calls
    return calls


def measure(workload: Workload, seconds: float) -> Row:
    trial = workload.prepare()
    before = _calls()
    _verify(trial, f"{workload.name}: xcopy", trial.ours)
    backend = "+".join(sorted(_calls() - before))

    peers: dict[str, float] = {}
    for name, run in trial.peers:
        _verify(trial, f"{workload.name}: {name}", run)
        best = peers.get(name, float("inf"))
        peers[name] = min(best, _time(trial, run, seconds, best))
    us = _time(trial, trial.ours, seconds)

    fastest = min(peers.values())
    met, target = us <= max(fastest * 1.03, fastest + 1), "the fastest peer"
    note = {}
    if not met and trial.graphed and seconds:
        replay = trial.graphed(trial.ours)
        _verify(trial, f"{workload.name}: xcopy in a graph", replay)
        note["note"] = f"{_time(trial, replay, seconds):.1f} us from a graph, as compiled peers run"
    if trial.lead:
        peer, factor = trial.lead
        met, target = met and us * factor <= peers[peer], f"{factor:g}x {peer}"
    return {
        "workload": workload.name,
        "backend": backend,
        "bytes": trial.payload,
        "us": round(us, 2),
        "flat_us": round(_time(trial, trial.flat, seconds), 2),
        "peers": {name: round(peer_us, 2) for name, peer_us in peers.items()},
        "target": target,
        "met": met,
        **note,
    }
