"""Memory lives as long as its work and no longer, and letting go of it never waits."""

import gc
import subprocess
import sys
import threading
import weakref
from pathlib import Path

import numpy as np
import pytest
from places import assert_same, need, need_gpu, stalled_stream

import xcopy

GIB = 1 << 30


def as_rows(array):
    return [array[i : i + 1] for i in range(len(array))]


def run_plan(dst, src, stream):
    xcopy.plan_copy(dst, src).run(stream=stream)


# Each does dst[...] = src. On a Queue, xcopy keeps the memory; else PyTorch's allocator does.
READERS = {
    "copy": xcopy.copy,
    "long list": lambda dst, src, stream: xcopy.copy(as_rows(dst), as_rows(src), stream=stream),
    "queue": lambda dst, src, stream: xcopy.copy(dst, src, stream=xcopy.Queue(stream)),
    "blocks": lambda dst, src, stream: xcopy.copy_blocks(dst, None, src, None, stream=stream),
    "gather": lambda d, s, stream: xcopy.gather(s, [(0, 0)], s.shape, out=d[None], stream=stream),
    "scatter": lambda dst, src, stream: xcopy.scatter(dst, [(0, 0)], src[None], stream=stream),
    "plan": run_plan,
}


@pytest.mark.parametrize("read", READERS.values(), ids=READERS)
@pytest.mark.parametrize("pinned", [False, True])
def test_a_storage_outlives_its_tensor_until_it_is_read(torch, read, pinned):
    where = {"pin_memory": True} if pinned else {"device": "cuda"}
    dst = torch.zeros(16, 4096, device="cuda") if pinned else torch.zeros(16, 4096).pin_memory()
    read(dst, torch.zeros(16, 4096, **where), stream=torch.cuda.current_stream())
    xcopy.synchronize()
    src = torch.ones(16, 4096, **where)
    read(dst, src, stream=stalled_stream(torch))
    src.data = src.new_empty(0)
    bystanders = [torch.full((16, 4096), 9.0, **where) for _ in range(4)]
    xcopy.synchronize()
    assert dst.eq(1).all()
    assert all(tensor.eq(9).all() for tensor in bystanders)


def test_a_storage_may_be_resized_while_it_is_read(torch):
    dst, src = torch.zeros(1 << 16, device="cuda"), torch.ones(1 << 16, device="cuda")
    stream = torch.cuda.Stream()
    for step in range(3):
        src.untyped_storage().resize_(dst.nbytes)
        src.fill_(step)
        xcopy.copy(dst, src, stream=stalled_stream(torch, stream))
        src.untyped_storage().resize_(0)
        bystanders = [torch.full_like(dst, 9) for _ in range(4)]
        xcopy.synchronize()
        assert dst.eq(step).all()
        assert all(tensor.eq(9).all() for tensor in bystanders)


def test_a_new_storage_at_an_old_address_is_tied_too(torch):
    dst, stream = torch.zeros(1 << 16, device="cuda"), torch.cuda.Stream()
    for step in range(3):
        src = torch.full_like(dst, step)
        with torch.cuda.stream(stalled_stream(torch, stream)):
            xcopy.copy(dst, src)
        del src
        torch.full_like(dst, 9)
        xcopy.synchronize()
        assert dst.eq(step).all()


def test_a_plan_touches_no_other_tensor_after_its_model_moves(torch):
    model = torch.nn.Linear(256, 256, bias=False).cuda()
    plan = xcopy.plan_copy(model.weight, torch.ones(256, 256).pin_memory())
    model.cpu()
    bystanders = [torch.zeros(256, 256, device="cuda") for _ in range(4)]
    model.cuda()
    plan.run()
    assert not any(tensor.any() for tensor in bystanders)


@pytest.mark.parametrize(
    ("rows", "held", "most"), [(1, False, 1.25), (16, False, 1.25), (2, True, 2.25)]
)
def test_temporaries_count_by_their_storage(torch, rows, held, most):
    out = torch.zeros(20, rows, 64, device="cuda")

    def step(i):
        corner = torch.empty(2 * GIB // 256, 64, device="cuda")[-rows:].fill_(i)
        xcopy.copy(list(out[i]), list(corner), stream=queue)

    stream = stalled_stream(torch)
    queue = xcopy.Queue(stream) if held else None
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    with torch.cuda.stream(stream):
        for i in range(len(out)):
            step(i)
    xcopy.synchronize()
    assert torch.cuda.max_memory_allocated() - before < most * 2 * GIB
    assert out.eq(torch.arange(20, device="cuda").view(-1, 1, 1)).all()
    torch.cuda.empty_cache()


def test_cupy_temporaries_count_by_their_storage(torch):
    cupy = need("cupy")
    pool, out, stream = cupy.cuda.MemoryPool(), cupy.empty(64, "u1"), stalled_stream(torch)
    with cupy.cuda.using_allocator(pool.malloc), cupy.cuda.ExternalStream(stream.cuda_stream):
        for _ in range(20):
            temporary = cupy.empty(2 * GIB, "u1")
            xcopy.copy(out[:32], temporary[:32])
            xcopy.copy(out[32:], temporary[-32:])
            del temporary
    xcopy.synchronize()
    assert pool.total_bytes() == 4 * GIB
    pool.free_all_blocks()


def test_small_temporaries_add_up_between_sweeps(torch):
    out, stream = torch.zeros(64, device="cuda"), stalled_stream(torch)
    queue, before = xcopy.Queue(stream), torch.cuda.memory_allocated()
    for _ in range(32):
        xcopy.copy(out, torch.empty(GIB // 32, device="cuda")[:64], stream=queue)
        xcopy._native.sweeper_round()
        assert torch.cuda.memory_allocated() - before < 1.6 * GIB
    xcopy.synchronize()


@pytest.mark.parametrize("kind", ["copy", "queue", "cupy"])
def test_faces_of_a_live_grid_never_block(torch, kind):
    grid, face = torch.empty(16, 64, 5 * GIB // 4096, device="cuda"), torch.empty(16, 64).cuda()
    if kind == "cupy":
        grid, face = map(need("cupy").from_dlpack, (grid, face))
    read = READERS.get(kind, xcopy.copy)
    read(face, grid[:, :, 0], stream=0)
    stream = stalled_stream(torch)
    for k in range(4):
        read(face, grid[:, :, k], stream=stream)
    assert not stream.query()
    xcopy.synchronize()
    del grid
    torch.cuda.empty_cache()


def test_jax_may_donate_what_has_been_copied():
    need_gpu()
    jax = need("jax")
    step, values = jax.jit(lambda x: x + 1, donate_argnums=0), np.arange(64, dtype="int32")
    for result in np.zeros_like(values), xcopy.empty_pinned(64, "int32"):
        x = step(jax.device_put(values))
        address = x.unsafe_buffer_pointer()
        xcopy.copy(result, x)
        if result.base is not None:
            xcopy.synchronize()
        assert step(x).unsafe_buffer_pointer() == address
        assert_same(result, values + 1)


def things_to_drop():
    pinned, sparse = xcopy.empty_pinned((64, 64), "u1"), xcopy.SparseArray((512, 512), "u1")
    sparse[...].commit()
    sparse[:64, :64].write(pinned)
    plan = xcopy.plan_copy_blocks(pinned, [0], xcopy.empty_pinned((2, 64), "u1"), [1])
    queue = xcopy.Queue()
    plan.run(stream=queue)
    xcopy.synchronize()
    return [pinned, sparse, plan, queue]


@pytest.mark.parametrize("elsewhere", [False, True])
def test_dropping_anything_leaves_a_capture_intact(torch, elsewhere):
    things, counter = things_to_drop(), torch.zeros(1, device="cuda").add_(1)
    graph, other = torch.cuda.CUDAGraph(), threading.Thread(target=things.clear)
    with torch.cuda.graph(graph):
        counter.add_(1)
        other.start() if elsewhere else things.clear()
        other.join() if elsewhere else None
        counter.add_(1)
    graph.replay()
    assert counter.item() == 3


def test_dropping_anything_returns_while_a_python_callback_is_pending():
    need_gpu()
    script = """
import ctypes, threading, driver, numpy, xcopy
from test_lifetimes import things_to_drop
things, queue, dropped, seen = things_to_drop(), xcopy.Queue(), threading.Event(), []
cells = driver.put(numpy.zeros((64, 64)))
things.append(xcopy.plan_copy_blocks(cells, range(32), cells, range(63, 31, -1)))
things[-1].run(stream=queue)
callback = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: seen.append(dropped.wait(30)))
driver.call("cuLaunchHostFunc", 10000, ctypes.c_void_p(queue.handle), callback, None)
things.clear()
dropped.set()
queue.wait()
assert seen == [True]
"""
    here = f"import sys; sys.path.insert(0, {str(Path(__file__).parent)!r})"
    subprocess.run([sys.executable, "-c", here + script], check=True, timeout=120)


def test_a_stream_once_named_by_its_handle_still_leaves_lifetimes_to_pytorch(torch):
    """Inductor's graphs fail if anything outlives their warm-up, on a stream that it reuses."""
    stream, dst = torch.cuda.Stream(priority=-1), torch.zeros(2, 64, device="cuda")
    torch.cuda.synchronize()
    xcopy.copy(dst[0], dst[1], stream=stream.cuda_stream)
    with torch.cuda.stream(stalled_stream(torch, stream)):
        src = torch.ones(64, device="cuda")
        storage = weakref.ref(src.untyped_storage())
        xcopy.copy(dst[0], src)
        del src
        assert storage() is None
        assert dst.sum(1).tolist() == [64, 0]


def test_pytorch_is_asked_once_about_a_current_stream_that_is_not_its_own(torch, monkeypatch):
    support, asked = sys.modules["xcopy._torch"], []
    own_stream = support.own_stream
    monkeypatch.setattr(support, "own_stream", lambda *args: asked.append(1) or own_stream(*args))
    stream, rows = need("cupy").cuda.Stream(), torch.eye(2, device="cuda")
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.ExternalStream(stream.ptr)):
        for _ in range(5):
            xcopy.copy(rows[0], rows[1])
        assert rows.tolist() == [[0, 1], [0, 1]]
    assert len(asked) <= 1


def test_indices_are_converted_after_the_named_streams_work(torch):
    src = torch.arange(4.0, device="cuda")[:, None]
    dst, index = torch.zeros(2, 1, device="cuda"), torch.zeros(2, dtype=torch.int16, device="cuda")
    xcopy.copy_blocks(dst, None, src, index.fill_(1))
    torch.cuda.synchronize()
    side = stalled_stream(torch)
    with torch.cuda.stream(side):
        index.fill_(3)
    xcopy.copy_blocks(dst, None, src, index, stream=side)
    torch.cuda.synchronize()
    assert dst.flatten().tolist() == [3, 3]


def test_an_array_that_refers_to_its_plan_is_collected():
    class Weight(np.ndarray):
        pass

    weight = np.zeros(4).view(Weight)
    weight.plan = xcopy.plan_copy(weight, np.ones(4))
    alive = weakref.ref(weight)
    del weight
    gc.collect()
    assert alive() is None
