import array
import mmap
import sys
import threading

import ml_dtypes
import numpy as np
import pytest
from driver import Exported
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.lib.stride_tricks import as_strided
from places import assert_same, noise
from views import DTYPES, views

import xcopy

SHAPES = st.lists(st.sampled_from([1, 2, 2, 3, 3, 4, 5, 7]), max_size=5).map(tuple)


@given(data=st.data(), shape=SHAPES, dtype=DTYPES)
def test_copy_is_slice_assignment(pair, data, shape, dtype):
    to, source = pair
    dst_view = data.draw(views(shape, reverses=to.reverses))
    src_view = data.draw(views(shape, reverses=source.reverses))
    want, values = noise(dst_view.base, dtype, 1), noise(src_view.base, dtype, 2)
    dst = to.put(want)
    xcopy.copy(dst_view.of(dst), src_view.of(source.put(values)))
    dst_view.of(want)[...] = src_view.of(values)
    assert_same(to.get(dst), want)


@settings(max_examples=500)
@given(data=st.data(), shape=SHAPES)
def test_views_of_one_array_are_refused_exactly_if_they_share_a_byte(data, shape):
    def corner(memory, view, offset):
        size = int(np.prod(view.base))
        return view.of(memory[offset : offset + size].reshape(view.base))

    dst_view = data.draw(views(shape, reverses=True))
    src_view = data.draw(st.just(dst_view) | views(shape, reverses=True))
    offset = data.draw(st.integers(0, 9))
    memory = noise(int(max(np.prod(dst_view.base), np.prod(src_view.base))) + 9, "int16")
    want = memory.copy()
    dst, src = corner(memory, dst_view, offset), corner(memory, src_view, 0)
    if np.shares_memory(dst, src):
        with pytest.raises(ValueError, match="overlap"):
            xcopy.copy(dst, src)
    else:
        xcopy.copy(dst, src)
        corner(want, dst_view, offset)[...] = corner(want, src_view, 0)
    assert_same(memory, want)


@pytest.mark.parametrize(
    "cut",
    [
        lambda a: a.reshape(-1)[::-1],
        lambda a: a[::-1, ::-2],
        lambda a: a.T,
        lambda a: np.broadcast_to(a[0, 0], a.shape),
        lambda a: np.broadcast_to(a[:, :1], a.shape),
        lambda a: np.lib.stride_tricks.sliding_window_view(a[0], 9),
    ],
)
def test_large_reversed_and_broadcast_sources(cut):
    src = cut(noise((1500, 1501), "uint16"))
    dst = np.zeros(src.shape, src.dtype)
    xcopy.copy(dst, src)
    assert_same(dst, src)


def test_lists_are_one_batch(place):
    want, values = noise((9, 9, 9), "float64", 1), noise((9, 9, 9), "float64", 2)
    faces = [np.s_[0, :, :], np.s_[1:, 0, :], np.s_[1:, 1:, :2], np.s_[:0]]
    dst, src = place.put(want), place.put(values)
    xcopy.copy([dst[face] for face in faces], tuple(src[face] for face in faces))
    for face in faces:
        want[face] = values[face]
    assert_same(place.get(dst), want)


@pytest.mark.parametrize(
    "dtype",
    ["?", ">i4", "M8[ns]", "S7", "U3", "longdouble", "u1,f8", "bfloat16", "float8_e4m3fn"],
)
def test_any_dtype(dtype):
    src = noise((6, 10), getattr(ml_dtypes, dtype, dtype))[::2, 3:]
    dst = np.zeros(src.shape, src.dtype)
    xcopy.copy(dst, src)
    assert_same(dst, src)


def test_plain_buffers():
    memory = mmap.mmap(-1, 8)
    xcopy.copy(memory, b"abcdefgh")
    target = bytearray(4)
    xcopy.copy(target, memoryview(memory)[::2])
    assert target == b"aceg"

    numbers = np.zeros(3)
    xcopy.copy(numbers, array.array("d", [1, 2, 3]))
    assert numbers.tolist() == [1, 2, 3]


def test_empty_copies_succeed():
    assert xcopy.copy(np.zeros((0, 3)), np.zeros((0, 3))) is None
    assert xcopy.copy([], []) is None


def read_only(values):
    values.flags.writeable = False
    return values


@pytest.mark.parametrize(
    ("dst", "src", "error", "words"),
    [
        (np.zeros((2, 3)), np.ones((3, 2)), ValueError, r"\(2, 3\), but src has shape \(3, 2\)"),
        (np.zeros((2, 3)), np.ones(3), ValueError, "shape"),
        (np.zeros(3, "f4"), np.ones(3, "i4"), TypeError, "float32, but src has dtype int32"),
        (np.zeros(3, "<i4"), np.ones(3, ">i4"), TypeError, "dtype"),
        (np.zeros(3, object), np.ones(3, object), TypeError, "references"),
        (memoryview(np.zeros(3, object)), np.ones(3), TypeError, "objects"),
        (read_only(np.zeros(3)), np.ones(3), ValueError, "dst is read-only"),
        (Exported(read_only(np.zeros(3))), np.ones(3), ValueError, "dst is read-only"),
        (bytes(3), b"abc", ValueError, "dst is read-only"),
        (as_strided(np.zeros(4), (3, 2), (8, 8)), np.ones((3, 2)), ValueError, "overlaps itself"),
        (np.zeros(3), 1.0, TypeError, "src must be an array .* not float"),
        (np.zeros(3), Exported(np.ones(3), device_type=8), ValueError, "neither the CPU nor"),
        ([np.zeros(3)], np.ones(3), ValueError, "two lists of equal length"),
        ([np.zeros(3), np.zeros(2)], [np.ones(3)] * 2, ValueError, "shape"),
    ],
)
def test_bad_arrays_are_refused(dst, src, error, words):
    with pytest.raises(error, match=words):
        xcopy.copy(dst, src)
    first = dst[0] if isinstance(dst, list) else dst
    assert not isinstance(first, np.ndarray) or not first.any()


def test_bad_calls_are_refused():
    dst, src = np.zeros(3), np.ones(3)
    for words, call in {
        "missing the argument 'src'": lambda: xcopy.copy(dst),
        "at most 2 positional": lambda: xcopy.copy(dst, src, None),
        "unexpected keyword argument 'steam'": lambda: xcopy.copy(dst, src, steam=None),
        "multiple values for argument 'dst'": lambda: xcopy.copy(dst, src, dst=dst),
        "stream must be a CUDA stream": lambda: xcopy.copy(dst, src, stream="fast"),
    }.items():
        with pytest.raises(TypeError, match=words):
            call()
    with pytest.raises(ValueError, match="no stream's handle"):
        xcopy.copy(dst, src, stream=-1)
    assert not dst.any()


def test_the_gil_is_released():
    """With no forced switches, the other thread can only run while this one is inside a call."""
    dst, src = np.zeros((1024, 4096), "u1"), np.ones((1024, 4096), "u1")
    gate, ran = threading.Lock(), []
    gate.acquire()
    other = threading.Thread(target=lambda: ran.append(gate.acquire()))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        other.start()
        gate.release()
        for _ in range(2000):
            if not ran:
                xcopy.copy(dst, src)
        assert ran
    finally:
        sys.setswitchinterval(interval)
        other.join()
