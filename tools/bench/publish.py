#!/usr/bin/env python3
"""Adds the benchmarks' JSON to docs/performance.csv, and rewrites the page and the chart from that.

A new row replaces its namesake, and other rows stay. The page's section on views is rewritten only
by runs that sum views up.
"""

import argparse
import configparser
import re
import sys
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from chart import chart
from results import NO_GPU, Row, Runs, load_csv, load_json, save_csv

HERE = Path(__file__).resolve().parent
NAMED_MISSES = 3  # for each reason


def by_family(rows: Iterable[Row]) -> dict[str, list[Row]]:
    families: dict[str, list[Row]] = {}
    for row in sorted(rows, key=lambda row: row.python):
        families.setdefault(f"Python {row.family}" if row.python else row.family, []).append(row)
    return families


def distinct(words: Iterable[str]) -> str:
    return " and ".join(sorted(set(words)))


def table(head: Sequence[str], lines: Iterable[Sequence[str]], numeric: range = range(0)) -> str:
    rule = ["--:" if column in numeric else "---" for column in range(len(head))]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (head, rule, *lines))


def span(figures: Iterable[str]) -> str:
    known = sorted(filter(None, figures), key=float)
    return " to ".join(dict.fromkeys(known[:1] + known[-1:]))


def family_table(rows: Sequence[Row]) -> str:
    lines = (
        [
            family,
            distinct(row.release for row in members),
            f"{sum(not row.missed for row in members)} of {len(members)}",
            span(row.of_flat for row in members),
            span(row.speedup for row in members),
        ]
        for family, members in by_family(rows).items()
    )
    return table(["family", "release", "met", "of flat", "speed-up"], lines, range(2, 5))


def reason_for(name: str, reasons: Path) -> str:
    known = configparser.ConfigParser(interpolation=None)
    known.read_string(reasons.read_text())
    for section in known.sections():
        if any(fnmatchcase(name, pattern.strip()) for pattern in section.split(",")):
            return " ".join(known[section]["reason"].split())
    print(f"{reasons} has no reason for '{name}'", file=sys.stderr)
    return "Not profiled."


def worst(rows: Iterable[Row], prefix: str = "") -> str:
    ranked = sorted(rows, key=lambda row: (row.share, row.name))
    named = ", ".join(
        f"`{case_name(row.workload, prefix) if prefix else row.name}` ({row.share:.2f})"
        for row in ranked[:NAMED_MISSES]
    )
    return f"{named} and {len(ranked) - NAMED_MISSES} more" if ranked[NAMED_MISSES:] else named


def miss_table(rows: Sequence[Row], reasons: Path) -> str:
    """Rows that miss for one reason share a line."""
    lines: dict[str, list[Row]] = {}
    for row in (row for row in rows if row.missed):
        lines.setdefault(reason_for(row.name, reasons), []).append(row)
    if not lines:
        return "None."
    return table(["rows", "reason"], ([worst(missed), why] for why, missed in lines.items()))


def case_name(workload: str, summary: str) -> str:
    return workload.removeprefix(summary).removeprefix("views").strip()


def view_table(runs: Runs) -> str:
    """A line for each target, since its rows are too many to list."""
    lines = [
        [
            it.name.removeprefix("views "),
            it.target,
            it.of,
            str(it.rows) if it.rows == it.total else f"{it.rows} of {it.total}",
            f"{it.mean:.2f}",
            f"{it.least:.2f}",
            "yes" if it.met else "**no**",
        ]
        for it in runs.summaries.values()
    ]
    words = f"{sum(it.met for it in runs.summaries.values())} of {len(lines)} targets are met."
    if runs.seeds:
        words += f" The random views have the seed {distinct(map(str, runs.seeds))}."
    head = ["rows", "target", "beside", "count", "mean", "least", "met"]
    return f"{words}\n\n{table(head, lines, range(3, 6))}"


def view_miss_table(runs: Runs, reasons: Path) -> str:
    """A line for each list that misses a target, with its worst cases."""
    lines = [
        [
            name.removeprefix("views "),
            worst((runs.rows[row] for row in runs.spoilers.get(name, ())), name),
            reason_for(name, reasons),
        ]
        for name in dict.fromkeys(it.name for it in runs.summaries.values() if not it.met)
    ]
    return table(["rows", "cases that miss", "reason"], lines) if lines else "None."


def summary(rows: Sequence[Row], gpus: str) -> str:
    counts = [
        f"{sum(not row.missed for row in some)} of {len(some)} rows of {name}"
        for python, name in enumerate(("`xcopy bench`", "the Python benchmark"))
        if (some := [row for row in rows if row.python == python])
    ]
    return f"On {gpus}, {' and '.join(counts)} meet their targets, apart from views."


def replace_parts(page: str, parts: dict[str, str]) -> str:
    """Each part lies between <!-- begin NAME --> and <!-- end NAME -->."""
    for name, body in parts.items():
        found = re.search(f"(?<=<!-- begin {name} -->).*?(?=<!-- end {name} -->)", page, re.DOTALL)
        if not found:
            raise ValueError(f"the page has no part named '{name}'")
        page = f"{page[: found.start()]}\n{body}\n{page[found.end() :]}"
    return page


def publish(runs: Runs, page: Path, reasons: Path) -> None:
    rows = [row for row in runs.rows.values() if row.family != "views"]
    gpus = distinct(row.gpu for row in runs.rows.values() if row.gpu != NO_GPU) or NO_GPU
    parts = {
        "summary": summary(rows, gpus),
        "families": family_table(rows),
        "misses": miss_table(rows, reasons),
    }
    if runs.summaries:
        parts |= {"views": view_table(runs), "view misses": view_miss_table(runs, reasons)}
    page.write_text(replace_parts(page.read_text(), parts))
    page.with_suffix(".svg").write_text(chart(by_family(rows), gpus))
    save_csv(runs.rows.values(), page.with_suffix(".csv"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bench", nargs="*", type=Path, help="the output of xcopy bench --json")
    parser.add_argument("--python", nargs="+", type=Path, default=[], help="the Python benchmark's")
    parser.add_argument("--release", default="1.1", help="the release that they measured")
    parser.add_argument("--fresh", action="store_true", help="keep none of the earlier rows")
    parser.add_argument("--page", type=Path, default=HERE.parents[1] / "docs/performance.md")
    parser.add_argument("--reasons", type=Path, default=HERE / "misses.ini")
    args = parser.parse_args()
    runs = Runs()
    try:
        if not args.fresh:
            load_csv(runs, args.page.with_suffix(".csv"))
        load_json(runs, args.bench, "", args.release)
        load_json(runs, args.python, "python ", args.release)
        publish(runs, args.page, args.reasons)
    except (OSError, ValueError, configparser.Error) as error:
        sys.exit(f"{parser.prog}: {error}")


if __name__ == "__main__":
    main()
