"""Prints the line coverage of a directory's sources, and fails if it is below a floor."""

import argparse
import collections
import json
import subprocess
import sys
from pathlib import Path


def count_lines(objects: Path, sources: Path) -> dict[Path, collections.Counter[int]]:
    """Return how often each line ran, summed over the objects that have it."""
    notes = sorted(objects.rglob("*.gcno"))
    reports = subprocess.check_output(["gcov", "--json-format", "--stdout", *notes], text=True)
    counts = collections.defaultdict[Path, collections.Counter[int]](collections.Counter)
    for report in reports.splitlines():
        for file in json.loads(report)["files"]:
            path = Path(file["file"]).resolve()
            if path.is_relative_to(sources):
                for line in file["lines"]:
                    counts[path.relative_to(sources)][line["line_number"]] += line["count"]
    return counts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("objects", type=Path)
    parser.add_argument("sources", type=Path)
    parser.add_argument("floor", type=float, help="in percent")
    options = parser.parse_args()

    total = run = 0
    for path, lines in sorted(count_lines(options.objects, options.sources.resolve()).items()):
        missed = [str(number) for number, count in sorted(lines.items()) if not count]
        total += len(lines)
        run += len(lines) - len(missed)
        if missed:
            print(f"{options.sources / path}: not run: {' '.join(missed)}")
    percent = 100 * run / max(total, 1)
    print(f"{options.sources}: {run} of {total} lines ran, {percent:.1f}% (floor {options.floor}%)")
    return 1 if percent < options.floor else 0


if __name__ == "__main__":
    sys.exit(main())
