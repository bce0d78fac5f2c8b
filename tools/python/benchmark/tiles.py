"""Random tiles of one large image, and a batch of frames with a reflected border."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import cupy
import torch

import xcopy

from . import gpu, kernels
from .measure import TILE_SHAPES, Run, Trial, Workload

COUNT = 8192
FRAMES, HEIGHT, WIDTH, BORDER = 64, 1080, 1920, 16


def _origins(side: int) -> tuple[int, Any]:
    """The image's side, and origins at any alignment of tiles that do not overlap."""
    cell = side + 16
    cells = max(math.isqrt(COUNT) + 1, 16384 // cell)
    chosen = torch.randperm(cells * cells, device="cuda")[:COUNT]
    corners = torch.stack([chosen // cells, chosen % cells], 1) * cell
    return cells * cell, (corners + torch.randint_like(corners, 16)).int()


def _gather(stack: Any, image: Any, ys: Any, xs: Any) -> None:
    stack.copy_(image[_grid(stack, ys, xs)])


def _scatter(stack: Any, image: Any, ys: Any, xs: Any) -> None:
    image[_grid(stack, ys, xs)] = stack


def _grid(stack: Any, ys: Any, xs: Any) -> tuple[Any, Any]:
    down, across = (torch.arange(n, device="cuda") for n in stack.shape[1:])
    return ys[:, None, None] + down[:, None], xs[:, None, None] + across


def tiles(side: int, pixel: int, scatter: bool) -> Trial:
    extent, origins = _origins(side)
    sizes = [COUNT * side * side * pixel, extent * extent * pixel]
    src, _ = gpu.noise("device", sizes[not scatter])
    dst, want = gpu.memory("device", sizes[scatter]), gpu.guarded(sizes[scatter])
    ys, xs = origins[:, 0].long(), origins[:, 1].long() * pixel

    def shaped(dst: Any) -> tuple[Any, Any, Any]:
        """The tiles, the image, and every window of the image, all with rows of bytes."""
        stack, image = (src, dst) if scatter else (dst, src)
        stack, image = stack.view(COUNT, side, -1), image.view(extent, -1)
        return stack, image, image.unfold(0, side, 1).unfold(1, side * pixel, 1)

    def eager(stack: Any, _: Any, windows: Any) -> Run:
        if scatter:
            return partial(windows.index_put_, (ys, xs), stack)
        return partial(torch.ops.aten.index.Tensor_out, windows, [ys, xs], out=stack)

    eager(*shaped(want))()
    stack, image, windows = shaped(dst)
    peers: list[tuple[str, Run]] = [
        *gpu.eager(eager(stack, image, windows)),
        ("torch.compile", gpu.compiled(_scatter if scatter else _gather, stack, image, ys, xs)),
        ("CuPy", _cupy_tiles(stack, image, origins, pixel, scatter)),
        *kernels.forms(
            kernels.tiles,
            stack.numel(),
            stack,
            image,
            origins,
            side,
            pixel,
            extent * pixel,
            scatter,
        ),
    ]
    stack, image = stack.view(COUNT, side, side, pixel), image.view(extent, extent, pixel)
    ours: Run = partial(xcopy.gather, image, origins, (side, side), out=stack)
    if scatter:
        ours = partial(xcopy.scatter, image, origins, stack)
    trial = gpu.trial(dst, want, sizes[0], "device", ours, peers)
    trial.lead = ("PyTorch", 4) if side >= 64 and not scatter else None
    return trial


def _cupy_tiles(stack: Any, image: Any, origins: Any, pixel: int, scatter: bool) -> Run:
    """CuPy's indexing would first copy every window of the image, so this is a kernel."""
    _, side, row = stack.shape
    there = "image[(origins[2 * n] + y) * pitch + origins[2 * n + 1] * pixel + x]"
    kernel = cupy.ElementwiseKernel(
        "raw int32 origins, uint32 side, uint32 row, uint32 pitch, uint32 pixel",
        "uint8 tile, raw uint8 image",
        "const unsigned at = i, x = at % row, y = at / row % side, n = at / row / side;"
        + (f"{there} = tile" if scatter else f"tile = {there}"),
    )
    origins, tiles, flat = (gpu.as_cupy(array.view(-1)) for array in (origins, stack, image))
    return partial(kernel, origins, side, row, image.shape[1], pixel, tiles, flat)


def _pad(dst: Any, src: Any) -> None:
    planar = torch.nn.functional.pad(src.permute(0, 3, 1, 2), [BORDER] * 4, "reflect")
    dst.copy_(planar.permute(0, 2, 3, 1))


def frames() -> Trial:
    size = HEIGHT + 2 * BORDER, WIDTH + 2 * BORDER
    src = gpu.noise("device", FRAMES * HEIGHT * WIDTH * 3)[0].view(FRAMES, HEIGHT, WIDTH, 3)
    dst = gpu.memory("device", FRAMES * math.prod(size) * 3)
    out = dst.view(FRAMES, *size, 3)
    want = torch.empty_like(out)
    _pad(want, src)

    # Eager PyTorch and CuPy do best by copying the inside, and then indexing the four borders.
    def in_parts(out: Any, src: Any, flip: Any) -> None:
        inside = out[:, BORDER:-BORDER]
        inside[:, :, BORDER:-BORDER] = src
        inside[:, :, :BORDER] = flip(src[:, :, 1 : BORDER + 1], (2,))
        inside[:, :, -BORDER:] = flip(src[:, :, -BORDER - 1 : -1], (2,))
        out[:, :BORDER] = flip(inside[:, 1 : BORDER + 1], (1,))
        out[:, -BORDER:] = flip(inside[:, -BORDER - 1 : -1], (1,))

    peers: list[tuple[str, Run]] = [
        ("PyTorch", partial(in_parts, out, src, torch.flip)),
        ("PyTorch", partial(_pad, out, src)),
        ("torch.compile", gpu.compiled(_pad, out, src)),
        ("CuPy", partial(in_parts, gpu.as_cupy(out), gpu.as_cupy(src), cupy.flip)),
        *kernels.forms(kernels.reflect, len(dst), out, src, HEIGHT, WIDTH, BORDER),
    ]
    origins, which = torch.full((FRAMES, 2), -BORDER), torch.arange(FRAMES)
    ours = partial(xcopy.gather, src, origins, size, "reflect", out=out, image_index=which)
    return gpu.trial(dst, want.view(-1), len(dst), "device", ours, peers)


def workloads() -> Iterator[Workload]:
    for way in "gather", "scatter":
        for side, pixel in TILE_SHAPES:
            name = f"tiles {way} {side}x{side}x{pixel}"
            yield Workload(name, partial(tiles, side, pixel, way == "scatter"))
    yield Workload("tiles gather 1080p reflected", frames)
