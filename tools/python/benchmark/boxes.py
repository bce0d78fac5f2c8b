"""Rows, a model's weights, halos and small copies."""

import itertools
from collections.abc import Iterator
from functools import partial
from typing import Any

import cupy
import torch

import xcopy

from . import gpu, kernels
from .gpu import MIB
from .measure import ROW_SHAPES, Run, Trial, Workload, size_name, widest


def _assign(dst: Any, src: Any) -> None:
    dst.copy_(src)


def _row_peers(dst: Any, src: Any, word: int, pageable: bool) -> list[tuple[str, Run]]:
    count, width = dst.shape
    to, source = gpu.words(dst, word), gpu.words(src, word)
    sides = dst.data_ptr(), dst.stride(0), src.data_ptr(), src.stride(0)
    runtime = cupy.cuda.runtime
    peers: list[tuple[str, Run]] = []
    if not pageable:
        near = gpu.mapped(to), gpu.mapped(source)
        peers += [("CuPy", partial(cupy.copyto, gpu.as_cupy(to), gpu.as_cupy(source)))]
        peers += gpu.eager(partial(near[0].copy_, near[1]))
        a, b = (gpu.words(gpu.mapped(side), min(word, 8)) for side in (dst, src))
        peers += kernels.forms(kernels.rows, a.numel(), a, b, a.shape[1], a.stride(0), b.stride(0))
        if dst.is_cuda and src.is_cuda:
            peers += [("torch.compile", gpu.compiled(_assign, a, b))]
    if not (dst.is_cuda and src.is_cuda):
        peers += [("PyTorch", partial(to.copy_, source, non_blocking=True))]
    if width >= 64:
        peers += [("CuPy", partial(runtime.memcpy2DAsync, *sides, width, count, 4, 0))]
    return peers


def rows(to: str, source: str, pack: bool, shape: tuple[int, int, int]) -> Trial:
    width, pitch, offset = shape
    span, payload = (8192, 256) if to == source else (512, 512) if width == pitch else (64, 16)
    count = min(span * MIB // pitch, payload * MIB // width, (32 if to == source else 2) * MIB)

    def cut(flat: Any, strided: bool) -> Any:
        return flat.view(count, -1)[:, offset : offset + width] if strided else flat.view(count, -1)

    src, values = gpu.noise(source, count * (pitch if pack else width))
    dst = gpu.memory(to, count * (width if pack else pitch))
    want = gpu.guarded(len(dst))
    cut(want, not pack)[...] = cut(values, pack)
    views = cut(dst, not pack), cut(src, pack)
    peers = _row_peers(*views, widest(*shape), "host" in (to, source))
    return gpu.trial(dst, want, count * width, source, partial(xcopy.copy, *views), peers)


def weights(to: str, source: str) -> Trial:
    """The 148 tensors of GPT-2 small. The sources are allocated one by one, so no two adjoin."""
    layer = 1, 1, 2304, 3, 768, 1, 1, 1, 3072, 4, 3072, 1
    sizes = [4 * 768 * count for count in (50257, 1024, *layer * 12, 1, 1)]
    src, want = gpu.noise(source, sum(sizes))
    dst = gpu.memory(to, len(want))
    targets = [piece.view(torch.float32) for piece in dst.split(sizes)]
    sources = [piece.view(torch.float32).clone() for piece in src.split(sizes)]
    peers: list[tuple[str, Run]] = [
        ("PyTorch", partial(torch._foreach_copy_, targets, sources, non_blocking=True))
    ]
    return gpu.trial(dst, want, len(want), source, partial(xcopy.copy, targets, sources), peers)


def face() -> Trial:
    grid = gpu.noise("device", 8 * 512**3)[0].view(torch.int64).view(512, 512, 512)
    dst = gpu.memory("device", 8 * 512**2)
    to, source = dst.view(torch.int64).view(512, 512), grid[:, :, 1]
    peers: list[tuple[str, Run]] = [
        *gpu.eager(partial(to.copy_, source)),
        ("torch.compile", gpu.compiled(_assign, to, source)),
        ("CuPy", partial(cupy.copyto, gpu.as_cupy(to), gpu.as_cupy(source))),
        *kernels.forms(kernels.rows, to.numel(), to, source, 1, 1, 512),
    ]
    want = source.flatten().contiguous().view(torch.uint8)
    return gpu.trial(dst, want, len(dst), "device", partial(xcopy.copy, to, source), peers)


def regions() -> Trial:
    """The 26 regions of radius 3 that 8 fields send, packed into one buffer by a plan."""
    side = 256 + 6
    fields = gpu.noise("device", 64 * side**3)[0].view(torch.int64).view(8, side, side, side)
    spans = slice(3, 6), slice(3, -3), slice(-6, -3)
    keys = [key for key in itertools.product(spans, repeat=3) if key != (spans[1],) * 3]
    sources = [fields[(slice(None), *key)] for key in keys]
    want = torch.cat([source.flatten() for source in sources]).view(torch.uint8)
    dst = gpu.memory("device", len(want))
    pieces = dst.view(torch.int64).split([source.numel() for source in sources])
    targets = [piece.view(source.shape) for piece, source in zip(pieces, sources, strict=True)]

    # One table of every element's place makes it a single kernel, too.
    places = torch.arange(fields.numel(), dtype=torch.int32, device="cuda").view(fields.shape)
    index = torch.cat([places[(slice(None), *key)].flatten() for key in keys])
    flat, packed = fields.flatten(), dst.view(torch.int64)
    peers: list[tuple[str, Run]] = [
        ("PyTorch", gpu.graphed(partial(torch._foreach_copy_, targets, sources))),
        *gpu.eager(partial(torch.index_select, flat, 0, index, out=packed)),
        ("CuPy", partial(gpu.as_cupy(flat).take, gpu.as_cupy(index), out=gpu.as_cupy(packed))),
    ]
    return gpu.trial(dst, want, len(dst), "device", xcopy.plan_copy(targets, sources).run, peers)


def small(size: int, form: str) -> Trial:
    """The time of one call among many. The flat copy is CuPy's binding of the driver's."""
    src, want = gpu.noise("device", size)
    dst = gpu.memory("device", size)
    arrays = gpu.as_cupy(dst), gpu.as_cupy(src)
    forms: dict[str, Run] = {
        "PyTorch arrays": partial(xcopy.copy, dst, src),
        "CuPy arrays": partial(xcopy.copy, *arrays),
        "planned": xcopy.plan_copy(dst, src).run,
    }
    peers: list[tuple[str, Run]] = [
        ("PyTorch", partial(dst.copy_, src)),
        ("CuPy", partial(cupy.copyto, *arrays)),
    ]
    trial = gpu.trial(dst, want, size, "device", forms[form], peers)
    trial.flat = partial(cupy.cuda.runtime.memcpyAsync, dst.data_ptr(), src.data_ptr(), size, 3, 0)
    trial.calls = 256
    return trial


def workloads() -> Iterator[Workload]:
    routes = [
        ("rows-d2d", "device", "device", ROW_SHAPES),
        ("rows-h2d", "device", "pinned", ROW_SHAPES),
        ("rows-d2h", "pinned", "device", ROW_SHAPES),
    ]
    for (family, to, source, shapes), pack in itertools.product(routes, (True, False)):
        for shape in shapes:
            name = "{} {} {}/{}/{}".format(family, "pack" if pack else "unpack", *shape)
            yield Workload(name, partial(rows, to, source, pack, shape))
    for way, to, source in ("h2d", "device", "host"), ("d2h", "host", "device"):
        yield Workload(f"pageable {way} flat", partial(rows, to, source, True, (MIB, MIB, 0)))
        yield Workload(f"pageable {way} model", partial(weights, to, source))
        for shape in ROW_SHAPES[1::2]:
            name = "pageable {} {}/{}/{}".format(way, *shape)
            yield Workload(name, partial(rows, to, source, source == "host", shape))
    yield Workload("halo x-face", face)
    yield Workload("halo 26x8 regions planned", regions)
    for size, form in itertools.product(
        (64, 64 << 10), ("PyTorch arrays", "CuPy arrays", "planned")
    ):
        yield Workload(f"small {size_name(size)} {form}", partial(small, size, form))
