import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from places import assert_same, noise
from views import View, views

import xcopy

PADS = ["constant", "edge", "reflect", "symmetric", "wrap"]
PIXELS = st.sampled_from(
    [
        ("uint8", ()),
        ("uint8", (3,)),
        ("int16", (1,)),
        ("float32", (5,)),
        ("float64", (2, 3)),
        ("float16", (40,)),
    ]
)


def positions(extent, origin, length, pad):
    """The index that each position of a tile reads along one axis, or -1 for the constant."""
    reach = abs(origin) + length
    options = {"constant_values": -1} if pad == "constant" else {}
    return np.pad(np.arange(extent), reach, pad, **options)[reach + origin :][:length]


def reference(image, origins, size, pad="constant", value=0, sizes=None):
    tiles = np.full((len(origins), *size, *image.shape[len(size) :]), value, image.dtype)
    for tile, origin, used in zip(tiles, origins, sizes or [size] * len(origins), strict=True):
        read = [positions(*axis, pad) for axis in zip(image.shape, origin, used, strict=False)]
        inside = np.ix_(*(np.flatnonzero(axis >= 0) for axis in read))
        tile[inside] = image[np.ix_(*(axis[axis >= 0] for axis in read))]
    return tiles


def lists(data, rows, columns, *places):
    if rows is None:
        return None
    values = np.array(rows, data.draw(st.sampled_from(["int32", "int64"]))).reshape(-1, columns)
    return data.draw(st.sampled_from([np.ndarray.tolist, *(p.put for p in places)]))(values)


def any_view(data, shape, place, plain):
    """Draws any view, or with `plain` one whose rows are contiguous."""
    if not plain:
        return data.draw(views(shape, reverses=place.reverses))
    view = data.draw(views(shape[:1], reverses=False))
    return view._replace(base=view.base + shape[1:], axes=tuple(range(len(shape))))


def ragged(data, size, count):
    one = st.tuples(*(st.integers(0, length) for length in size))
    return data.draw(st.none() | st.lists(one, min_size=count, max_size=count))


def extents(dimensions):
    return st.tuples(*[st.integers(1, 9 if dimensions < 3 else 4)] * dimensions)


def conversion(data, dtype, channels):
    """Draws the dtype of the result, the arguments that ask for it, and the same in NumPy."""
    if data.draw(st.booleans()):
        return dtype, {}, lambda values: values
    result = data.draw(st.sampled_from(["float16", "float32", "float64"]))
    work = "float64" if "float64" in (dtype, result) else "float32"
    scale = np.linspace(0.3, 2, channels[-1]) if channels and data.draw(st.booleans()) else 0.7

    def apply(values):
        with np.errstate(all="ignore"):
            scaled = values.astype(work) * np.asarray(scale, work) + np.asarray(-3, work)
            return scaled.astype("float64" if result == "float64" else "float32").astype(result)

    return result, {"convert": True, "scale": scale, "offset": -3}, apply


def numbers(shape, dtype, seed):
    return np.random.default_rng(seed).uniform(0, 200, shape).astype(dtype)


@given(
    data=st.data(),
    dimensions=st.integers(1, 3),
    pixel=PIXELS,
    pad=st.sampled_from(PADS),
    plain=st.booleans(),
)
def test_gather_is_pad_and_slice(pair, data, dimensions, pixel, pad, plain):
    (to, source), (dtype, channels) = pair, pixel
    shape, size = data.draw(extents(dimensions)), data.draw(extents(dimensions))
    origins = data.draw(st.lists(st.tuples(*[st.integers(-11, 11)] * dimensions), max_size=4))
    sizes = ragged(data, size, len(origins))
    result, options, apply = conversion(data, dtype, channels)
    image_view = any_view(data, shape + channels, source, plain)
    out_view = any_view(data, (len(origins), *size, *channels), to, plain)
    image, want = numbers(image_view.base, dtype, 1), noise(out_view.base, result, 2)
    value = data.draw(st.sampled_from([0, 7, tuple(range(1, 1 + sum(channels[-1:]))) or 1.0]))
    base = to.put(want)
    out = out_view.of(base)
    where, used = (lists(data, rows, dimensions, to, source) for rows in (origins, sizes))
    placed = image_view.of(source.put(image))
    assert xcopy.gather(placed, where, size, pad, value, out, sizes=used, **options) is out
    tiles = reference(image_view.of(image), origins, size, pad, value, sizes)
    out_view.of(want)[...] = apply(tiles)
    assert_same(to.get(base), want)


@given(data=st.data(), dimensions=st.integers(1, 3), pixel=PIXELS, plain=st.booleans())
def test_scatter_clips(pair, data, dimensions, pixel, plain):
    (to, source), (dtype, channels) = pair, pixel
    shape, size = data.draw(extents(dimensions)), data.draw(extents(dimensions))
    cells = data.draw(st.sets(st.tuples(*[st.integers(-1, 1)] * dimensions), max_size=6))
    origins = [tuple(np.array(cell) * size + 1) for cell in sorted(cells)]
    sizes = ragged(data, size, len(origins))
    result, options, apply = conversion(data, dtype, channels)
    image_view = any_view(data, shape + channels, to, plain)
    tiles_view = any_view(data, (len(origins), *size, *channels), source, plain)
    want, tiles = noise(image_view.base, result, 1), numbers(tiles_view.base, dtype, 2)
    base = to.put(want)
    where, used = (lists(data, rows, dimensions, to, source) for rows in (origins, sizes))
    placed = tiles_view.of(source.put(tiles))
    xcopy.scatter(image_view.of(base), where, placed, sizes=used, **options)
    for i, tile in enumerate(apply(tiles_view.of(tiles))):
        axes = zip(shape, origins[i], sizes[i] if sizes else size, strict=True)
        at = [positions(*axis, "constant") for axis in axes]
        inside = np.ix_(*(np.flatnonzero(axis >= 0) for axis in at))
        image_view.of(want)[np.ix_(*(axis[axis >= 0] for axis in at))] = tile[inside]
    assert_same(to.get(base), want)


@pytest.mark.parametrize("dimensions", [1, 2, 3])
@pytest.mark.parametrize("origins", [[], np.zeros(0, "i4")], ids=["list", "array"])
def test_no_origins_go_with_no_sizes_of_any_width(dimensions, origins):
    image = np.ones((2,) * dimensions)
    xcopy.scatter(image, origins, image[None][:0] * 0, sizes=np.zeros((0, dimensions), "i4"))
    assert image.all()


@pytest.mark.parametrize("planar", [False, True])
def test_crops_of_a_large_volume_go_both_ways(pair, planar):
    """They are large enough to be cut up for threads and for bounce buffers."""
    to, source = pair
    volume = numbers((40, 150, 170, 3), "int16", 1)
    origins, size = [(-3, 70, 9), (25, -20, 100), (4, 1, 1)], (20, 90, 100)
    want = reference(volume, origins, size, "reflect").astype("f4") * np.float32([1, 2, 0.5])
    order, back = ((0, 4, 1, 2, 3), (0, 2, 3, 4, 1)) if planar else [range(5)] * 2
    base = to.put(np.zeros_like(want.transpose(order), order="C"))
    view = View((), (), tuple(back))
    options = {"convert": True, "scale": [1, 2, 0.5]}
    xcopy.gather(source.put(volume), origins, size, "reflect", out=view.of(base), **options)
    assert_same(view.of(to.get(base)), want)

    again = source.put(np.zeros(volume.shape, "f2"))
    xcopy.scatter(again, origins, view.of(base), convert=True)
    covered = np.zeros(volume.shape, "f2")
    for origin in origins:
        box = tuple(slice(max(at, 0), at + n) for at, n in zip(origin, size, strict=True))
        covered[box] = volume[box] * [1, 2, 0.5]
    assert_same(source.get(again), covered)


def test_a_memory_mapped_volume(tmp_path):
    values = noise((9, 10, 11), "int16")
    np.save(tmp_path / "scan.npy", np.asfortranarray(values))
    scan = np.load(tmp_path / "scan.npy", mmap_mode="r")
    tiles = xcopy.gather(scan, [(-1, 5, 8)], (4, 4, 4), "edge", convert=True)
    assert_same(tiles, reference(values, [(-1, 5, 8)], (4, 4, 4), "edge").astype("f4"))


def test_a_bad_size_on_the_gpu_skips_its_tile(torch):
    image, out = torch.ones(8, 8, device="cuda"), torch.zeros(2, 4, 4, device="cuda")
    sizes = torch.tensor([[5, 1], [2, 3]], device="cuda")
    xcopy.gather(image, torch.zeros_like(sizes), (4, 4), value=2, out=out, sizes=sizes)
    with pytest.raises(IndexError, match="entry 0 was skipped: its size"):
        xcopy.synchronize()
    assert out.sum((1, 2)).tolist() == [0, 6 + 2 * 10]


@pytest.mark.parametrize("batch", ["one", "list", "stack"])
@pytest.mark.parametrize("kind", [xcopy.NV12, xcopy.I420])
def test_video_frames(kind, batch):
    buffers = noise((2, 18, 10), "uint8")
    frames = [kind.of(buffer) for buffer in buffers]
    image = {"one": frames[1], "list": frames, "stack": kind.of(buffers)}[batch]
    which = None if batch == "one" else [1, 1]
    origins, value = np.array([(-2, 4), (8, 6)]), (16, 128, 129)
    tiles = xcopy.gather(image, origins, (5, 6), value=value, image_index=which)
    assert type(tiles) is kind
    assert_same(tiles.y, reference(buffers[1, :12], origins, (5, 6), value=16))
    constants = [value[1:]] if kind is xcopy.NV12 else value[1:]
    for got, plane, constant in zip(tiles[1:], frames[1][1:], constants, strict=True):
        assert_same(got, reference(plane, origins // 2, (3, 3), value=constant))

    want = buffers.copy()
    for plane in kind.of(want[1]):
        plane[:2, :2] = 0
    zeros = kind(*(np.zeros((1, 2, 2, *plane.shape[3:]), "u1") for plane in tiles))
    zeros = zeros._replace(y=np.zeros((1, 4, 4), "u1"))
    want[1, :4, :4] = 0
    xcopy.scatter(image, [(0, 0)], zeros, image_index=which and [1])
    assert_same(buffers, want)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"origins": [(1, 0)]}, "subsampling grid"),
        ({"convert": True}, "each plane by itself"),
        ({"image": xcopy.NV12(np.ones((4, 4), "u1"), np.ones((2, 3, 2), "u1"))}, "a plane has"),
        ({"image": xcopy.NV12.of(np.ones((6, 8), "u1")[::-1])}, "must be contiguous"),
    ],
)
def test_bad_frames(change, words):
    frame = xcopy.NV12.of(np.ones((6, 4), "u1"))
    with pytest.raises(ValueError, match=words):
        xcopy.gather(**{"image": frame, "origins": [(0, 0)], "size": (2, 2), **change})


@pytest.mark.parametrize("channels", [None, 3, 6])
def test_gather_allocates_like_its_image(place, channels):
    """With channels, the image is a permuted (C, H, W) array."""
    values = noise((channels, 5, 7) if channels else (5, 7), "float32")
    image, origins, value = place.put(values), [(-1, 2), (3, 5)], tuple(range(channels or 1))
    if channels:
        values = values.transpose(1, 2, 0)
        image = (image.permute if hasattr(image, "permute") else image.transpose)((1, 2, 0))
    if not place.allocates:
        with pytest.raises(TypeError, match="pass out"):
            xcopy.gather(image, origins, (3, 4))
        return
    tiles = xcopy.gather(image, origins, (3, 4), value=value)
    assert type(tiles) is type(image)
    assert_same(place.get(tiles), reference(values, origins, (3, 4), value=value))


@pytest.mark.parametrize("stacked", [False, True])
def test_a_batch_of_images(place, stacked):
    images = noise((3, 6, 5, 3), "uint8")
    origins, which = np.array([[0, -1, 4], [1, 2, -2]]).T, [2, 0, 1]
    out = place.put(np.zeros((3, 4, 4, 3), "uint8"))
    batch = place.put(images) if stacked else [place.put(image) for image in images]
    xcopy.gather(batch, origins, (4, 4), "edge", out=out, image_index=which)
    want = [
        reference(images[i], [at], (4, 4), "edge") for i, at in zip(which, origins, strict=True)
    ]
    assert_same(place.get(out), np.concatenate(want))


@pytest.mark.parametrize("value", [1.5, -0.0, np.float32(3), [1, 2]])
def test_the_value_takes_the_dtype(value):
    image = np.ones((2, 2, 2), ml_dtypes.bfloat16)
    want = np.full((1, 1, 1, 2), value, image.dtype)
    assert_same(xcopy.gather(image, [(9, 9)], (1, 1), value=value), want)


IMAGE = np.ones((4, 6, 3), "u1")


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        ({"pad": "mirror"}, ValueError, "pad is 'mirror', not 'constant'"),
        ({"size": 2}, TypeError, r"size must be \(height, width\)"),
        ({"size": (-1, 2)}, ValueError, "cannot be -1 high"),
        ({"size": (2, 3)}, ValueError, r"out has shape \(1, 2, 2, 3\), but .* \(1, 2, 3, 3\)"),
        ({"origins": [0, 0]}, ValueError, r"shape \(2,\), not \(N, 2\)"),
        ({"origins": [(0, 0, 0)]}, ValueError, "no pair"),
        ({"origins": np.zeros((1, 2))}, TypeError, "must hold integers"),
        ({"origins": [(True, False)]}, TypeError, "integers, not bool"),
        ({"origins": None}, TypeError, "not None"),
        ({"value": (1, 2)}, ValueError, "each of 3 channels"),
        ({"image": IMAGE[0, 0]}, ValueError, r"must be \(H, W\) or \(H, W, C\)"),
        ({"image": IMAGE[:0]}, ValueError, "sides must be from 1"),
        ({"sizes": [(3, 1)]}, IndexError, "entry 0: a size is outside 0 to 2"),
        ({"scale": 2}, ValueError, "need convert=True"),
        ({"convert": True, "scale": 2}, TypeError, r"uint8 \(shape \(4, 6, 3\), strides"),
        ({"dtype": "f4"}, TypeError, "out or dtype"),
        ({"image": IMAGE.astype("i1")}, TypeError, "dtype"),
        ({"image": [IMAGE]}, ValueError, "image_index"),
        ({"image": [IMAGE, IMAGE[..., :2]], "image_index": [0]}, ValueError, "in channels"),
        ({"image": [IMAGE], "image_index": [1]}, IndexError, "entry 0: image_index"),
        ({"out": np.broadcast_to(np.uint8(0), (1, 2, 2, 3))}, ValueError, "out is read-only"),
    ],
)
def test_bad_requests_write_nothing(change, error, words):
    out = np.zeros((1, 2, 2, 3), "u1")
    with pytest.raises(error, match=words):
        xcopy.gather(**{"image": IMAGE, "origins": [(0, 0)], "size": (2, 2), "out": out, **change})
    assert not out.any()


def test_channels_that_lie_apart_are_all_or_nothing():
    memory = noise((11, 2, 2), "u1")
    image, tiles = memory[:6].transpose(1, 2, 0), memory[None, 10:4:-1].transpose(0, 2, 3, 1)
    with pytest.raises(ValueError, match="overlap"):
        xcopy.gather(image, [(0, 0)], (2, 2), out=tiles)
    with pytest.raises(ValueError, match="overlap"):
        xcopy.scatter(image, [(0, 0)], tiles)
    assert_same(memory, noise((11, 2, 2), "u1"))


def test_host_origins_may_lie_in_the_result():
    image, out = np.arange(16).reshape(4, 4), np.zeros((2, 2, 2), int)
    out[0, 1] = 2
    xcopy.gather(image, out[0], (2, 2), out=out)
    assert_same(out, np.stack([image[:2, :2], image[2:, 2:]]))
