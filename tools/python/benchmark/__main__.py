"""Times xcopy beside PyTorch, Triton, CuPy and NumPy, and verifies every result."""

import argparse
import importlib.util
import json
import re
import sys
import traceback
from collections.abc import Iterator

import xcopy

from . import cpu
from .measure import Row, Workload, measure, show

SECONDS = 0.012  # of samples for each form that has a chance


def gpu_name() -> str | None:
    if not xcopy.device_count():
        print("There is no GPU, so only the CPU is measured.", file=sys.stderr)
        return None
    missing = [name for name in ("torch", "triton", "cupy") if not importlib.util.find_spec(name)]
    if missing:
        sys.exit(f"The GPU workloads need {' and '.join(missing)}. Use --cpu to leave them out.")
    import torch

    return str(torch.cuda.get_device_name())


def workloads(gpu: bool) -> Iterator[Workload]:
    if gpu:
        from . import blocks, boxes, tiles

        yield from boxes.workloads()
        yield from blocks.workloads()
        yield from tiles.workloads()
    yield from cpu.workloads()


def describe(row: Row) -> str:
    def times(peers: dict[str, float]) -> str:
        return "  ".join(f"{name} {us:.1f}" for name, us in peers.items())

    line = (
        f"{row['workload']:<40}{row['backend']:<12}{row['us']:>9.1f}{row['flat_us']:>9.1f}"
        f"  {'met   ' if row['met'] else 'MISSED'}  {times(row['peers'])}"
    )
    if replay := row.get("replay"):
        line += f"  | from a graph: {times({'xcopy': replay['us'], **replay['peers']})}"
    return line


def profile(chosen: list[Workload]) -> int:
    from .gpu import profiled

    for workload in chosen:
        show(workload, profiled)
    return 0


def main() -> int:
    parser = argparse.ArgumentParser(prog="python3 -m tools.python.benchmark", description=__doc__)
    parser.add_argument("--filter", default="", metavar="REGEX", help="only matching workloads")
    parser.add_argument("--cpu", action="store_true", help="leave the GPU workloads out")
    parser.add_argument("--json", action="store_true", help="print JSON, as `xcopy bench` does")
    parser.add_argument(
        "--warm",
        nargs=2,
        type=int,
        metavar=("I", "N"),
        help="time nothing, but fill the compilers' caches for part I of N",
    )
    parser.add_argument(
        "--profile",
        action="store_true",
        help="time nothing, but run xcopy and its two fastest peers once for a CUDA profiler",
    )
    options = parser.parse_args()

    gpu = None if options.cpu else gpu_name()
    chosen = [w for w in workloads(gpu is not None) if re.search(options.filter, w.name)]
    if not chosen:
        parser.error(f"no workload matches {options.filter!r}")
    if options.profile:
        return profile(chosen) if gpu else parser.error("--profile needs a GPU")
    part, parts = options.warm or (0, 1)
    chosen = chosen[part * len(chosen) // parts : (part + 1) * len(chosen) // parts]

    table = sys.stderr if options.json else sys.stdout
    print(f"{'workload':<40}{'backend':<12}{'us':>9}{'flat':>9}", file=table)
    rows = []
    for workload in chosen:
        try:
            rows.append(measure(workload, 0 if options.warm else SECONDS))
        except Exception:
            print(f"{workload.name} failed: {traceback.format_exc()}", file=sys.stderr)
        else:
            print(workload.name if options.warm else describe(rows[-1]), file=table, flush=True)
    if options.json:
        json.dump({"gpu": gpu, "rows": rows}, sys.stdout, indent=1)
    return 0 if len(rows) == len(chosen) else 1


if __name__ == "__main__":
    sys.exit(main())
