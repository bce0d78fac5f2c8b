"""Queues, lifetimes and device errors, with no framework. These also run on the fake driver."""

import time
import weakref

import driver
import numpy as np
import pytest
from places import assert_same, need_gpu, noise

import xcopy


@pytest.fixture(autouse=True)
def gpu():
    need_gpu()


def test_a_dropped_source_is_copied_and_then_freed():
    values = noise(1000, "int32")
    dst, src = driver.put(np.zeros_like(values)), xcopy.empty_pinned(1000, "int32")
    src[:] = values
    alive = weakref.ref(src)
    xcopy.copy(dst, src)
    del src
    xcopy.synchronize()
    assert alive() is None
    assert_same(driver.get(dst), values)


def test_arrays_are_let_go_with_no_further_call():
    dst, src = driver.put(np.zeros(9)), xcopy.empty_pinned(9)
    alive = weakref.ref(src)
    xcopy.copy(dst, src)
    del src
    driver.synchronize()
    deadline = time.monotonic() + 20
    while alive() is not None:
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.parametrize("kind", ["queue", "handle", "wrapped", "default", "per-thread"])
def test_many_calls_keep_their_order(kind):
    queue = xcopy.Queue()
    stream = {
        "queue": queue,
        "handle": queue.handle,
        "wrapped": xcopy.Queue(queue, tag="background"),
        "default": 0,
        "per-thread": 2,
    }[kind]
    cells = driver.put(np.arange(1, 202))
    for i in range(200):
        xcopy.copy(cells[i + 1 : i + 2], cells[i : i + 1], stream=stream)
    result = xcopy.empty_pinned(201, int)
    xcopy.copy(result, cells, stream=stream)
    xcopy.synchronize()
    assert (result == 1).all()


def test_a_queue_forces_its_backend():
    dst, src = driver.put(np.zeros(9)), driver.put(np.ones(9))
    assert xcopy.plan_copy(dst, src, stream=xcopy.Queue(backend="cuda-ce")).backends == ["cuda-ce"]
    with pytest.raises(xcopy.Error, match="cpu"):
        xcopy.copy(dst, src, stream=xcopy.Queue(backend="cpu"))


def test_a_bad_device_index_is_skipped_and_reported_once():
    dst, src = driver.put(np.zeros(3)), driver.put(np.ones(3))
    xcopy.copy_blocks(dst, None, src, driver.put(np.array([0, 7, 2])))
    with pytest.raises(IndexError, match="entry 1"):
        xcopy.synchronize()
    xcopy.check()
    assert driver.get(dst).tolist() == [1, 0, 1]


def test_pinned_arrays():
    array = xcopy.empty_pinned((2, 3), "uint16")
    assert (array.shape, array.dtype, array.flags.writeable) == ((2, 3), np.uint16, True)
    assert xcopy.empty_pinned((0, 3)).shape == (0, 3)
    with pytest.raises(TypeError, match="references"):
        xcopy.empty_pinned(3, object)
    with pytest.raises(ValueError, match="negative"):
        xcopy.empty_pinned((-1, -1))
