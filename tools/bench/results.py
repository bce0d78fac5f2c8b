"""What the benchmarks measured: read from their JSON, and kept as a CSV file beside the manual."""

import csv
import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

NO_GPU = "no GPU"


def figure(value: float) -> str:
    """Three significant digits, or the whole number."""
    return f"{value:.{2 if value < 9.995 else 1 if value < 99.95 else 0}f}"


@dataclass(frozen=True)
class Row:
    """A line of the CSV file. docs/performance.md describes the columns."""

    name: str
    release: str
    gpu: str
    backend: str
    us: str
    gb_per_s: str
    of_flat: str
    of_kernel_flat: str
    speedup: str
    peers: str
    target: str
    met: str
    note: str

    @property
    def python(self) -> bool:
        return self.name.startswith("python ")

    @property
    def workload(self) -> str:
        return self.name.removeprefix("python ")

    @property
    def family(self) -> str:
        return self.workload.partition(" ")[0]

    @property
    def missed(self) -> bool:
        return self.met == "no"

    @property
    def share(self) -> float:
        """Of the fastest peer's rate, or without one, of the flat copy's."""
        return float(self.speedup or self.of_flat or 0)


@dataclass(frozen=True)
class Summary:
    """The rows of views that share a target."""

    name: str
    target: str
    of: str
    rows: int
    total: int
    mean: float
    least: float
    worst: str
    met: bool


@dataclass
class Runs:
    """What the files say. A later one's row or summary replaces its namesake in an earlier one."""

    rows: dict[str, Row] = field(default_factory=dict)
    summaries: dict[tuple[str, str], Summary] = field(default_factory=dict)
    spoilers: dict[str, set[str]] = field(default_factory=dict)  # the rows that fail a summary
    seeds: set[int] = field(default_factory=set)  # of the random views


def make_row(row: dict[str, Any], prefix: str, release: str, gpu: str) -> Row:
    us, flat, kernel_flat = row["us"], row["flat_us"], row.get("kernel_flat_us")
    races = [{name: peer / us for name, peer in row["peers"].items()}]
    if replay := row.get("replay"):
        races.append({name: peer / replay["us"] for name, peer in replay["peers"].items()})
    peers = [
        ", ".join(
            f"{name} {'~' if name in row.get('scaled', []) else ''}{figure(speedup)}"
            for name, speedup in race.items()
        )
        for race in races
    ]
    speedups = [speedup for race in races for speedup in race.values()]
    return Row(
        prefix + row["workload"],
        release,
        gpu,
        row["backend"],
        figure(us),
        figure(row["bytes"] / us / 1e3) if row.get("bytes") else "",
        figure(flat / us) if flat else "",
        figure(kernel_flat / us) if flat and kernel_flat and kernel_flat > flat else "",
        figure(min(speedups)) if speedups else "",
        f"{peers[0]}; replayed in {figure(replay['us'])} µs: {peers[1]}" if replay else peers[0],
        row["target"],
        "yes" if row["met"] else "no",
        row.get("note", ""),
    )


def load_json(runs: Runs, paths: Iterable[Path], prefix: str, release: str) -> None:
    for path in paths:
        try:
            run = json.loads(path.read_text())
            if run.get("quick"):
                raise ValueError("a --quick run is too rough to publish")
            for it in run.get("summaries", []):
                runs.summaries[it["name"], it["target"]] = Summary(**it)
                runs.seeds.update([run["seed"]] if it["name"].endswith("random") else [])
            for it in run["rows"]:
                row = make_row(it, prefix, release, run["gpu"] or NO_GPU)
                runs.rows[row.name] = row
                for summary in it.get("misses", []):
                    runs.spoilers.setdefault(summary, set()).add(row.name)
        except KeyError as error:
            raise ValueError(f"{path}: {error} is missing") from error
        except (AttributeError, TypeError, ValueError) as error:
            raise ValueError(f"{path}: {error}") from error


def load_csv(runs: Runs, path: Path) -> None:
    with path.open(newline="", encoding="utf-8") as file:
        runs.rows.update((line["name"], Row(**line)) for line in csv.DictReader(file))


def save_csv(rows: Iterable[Row], path: Path) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, [it.name for it in fields(Row)], lineterminator="\n")
        writer.writeheader()
        writer.writerows(map(asdict, rows))
