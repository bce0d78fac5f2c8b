"""Random blocks, and the swap of a layered KV cache. Over PCIe, index lists start on the host."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import torch

import xcopy

from . import gpu, kernels
from .gpu import MIB
from .measure import BLOCK_SIZES, Run, Trial, Workload, size_name


def _move(dst: Any, dst_index: Any, src: Any, src_index: Any) -> None:
    dst[:, dst_index] = src[:, src_index]


def _in_turn(*steps: Run) -> None:
    for step in steps:
        step()


def blocks(to: str, source: str, size: int, layers: int = 1) -> Trial:
    """Half of the source's blocks go to half of the destination's, each in random order."""
    slots = (512 if to == source else 64) * MIB // (size * layers)
    src, values = gpu.noise(source, layers * slots * size)
    dst = gpu.memory(to, len(src))
    want = gpu.guarded(len(dst))
    index = torch.stack([torch.randperm(slots, device="cuda")[: slots // 2] for _ in range(2)])
    dst_index, src_index = index

    def arguments(dst: Any, src: Any, word: int) -> tuple[Any, ...]:
        dst, src = (gpu.words(side, word).view(layers, slots, -1) for side in (dst, src))
        return dst, dst_index, src, src_index

    _move(*arguments(want, values, 8))
    wide, narrow = (arguments(gpu.mapped(dst), gpu.mapped(src), word) for word in (16, 8))
    payload, width = slots // 2 * size * layers, size // 8
    peers: list[tuple[str, Run]] = [
        ("PyTorch", partial(_move, *wide)),
        ("CuPy", partial(_move, *map(gpu.as_cupy, wide))),
        *kernels.forms(kernels.blocks, payload // 8, *narrow, width, slots // 2, slots * width),
    ]
    if to == source:
        peers.append(("torch.compile", gpu.compiled(_move, *narrow)))
        lists = index
    else:
        lists = index.cpu().pin_memory()
        upload = partial(index.copy_, lists, non_blocking=True)
        peers = [(name, partial(_in_turn, upload, form)) for name, form in peers]

    caches = [side.view(layers, slots, size).transpose(0, 1) for side in (dst, src)]
    ours = partial(xcopy.copy_blocks, caches[0], lists[0], caches[1], lists[1])
    return gpu.trial(dst, want, payload, source, ours, peers)


def workloads() -> Iterator[Workload]:
    for family, to, source in [
        ("blocks-d2d", "device", "device"),
        ("blocks-h2d", "device", "pinned"),
        ("blocks-d2h", "pinned", "device"),
    ]:
        for size in BLOCK_SIZES:
            yield Workload(f"{family} {size_name(size)}", partial(blocks, to, source, size))
        for layers, size in [] if to == source else [(64, 32 << 10), (160, 8 << 10)]:
            name = f"{family} KV {layers}x{size_name(size)}"
            yield Workload(name, partial(blocks, to, source, size, layers))
