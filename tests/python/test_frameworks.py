"""What is particular to PyTorch, CuPy and JAX: streams, graphs, allocators and dtypes."""

import weakref

import ml_dtypes
import numpy as np
import pytest
from places import STALL_CYCLES, assert_same, need, need_gpu, noise, stalled_stream

import xcopy


@pytest.mark.parametrize("explicit", [False, True])
def test_work_follows_the_stream_and_does_not_wait_for_it(torch, explicit):
    dst, src = torch.zeros(2, 64, device="cuda")[:, ::2]
    src.fill_(0)  # loads its kernel, which could outlast the stall
    stream = stalled_stream(torch)
    with torch.cuda.stream(stream):
        src.fill_(7)
        if not explicit:
            xcopy.copy(dst, src)
    if explicit:
        xcopy.copy(dst, src, stream=stream)
    assert not stream.query()
    stream.synchronize()
    assert dst.eq(7).all()


@pytest.mark.parametrize("planned", [False, True])
def test_a_narrow_download_does_not_wait_and_can_be_captured(torch, planned):
    rows = 1 << 19
    route = xcopy.explain("memcpy3d", src="device", dst="pinned", run=1, count=rows, pitch=3)
    assert route.backend == "staged"
    image, plane = (
        torch.zeros(rows, 3, dtype=torch.uint8).pin_memory(),
        torch.ones(rows).byte().cuda(),
    )
    run = (
        xcopy.plan_copy(image[:, 1], plane).run
        if planned
        else lambda: xcopy.copy(image[:, 1], plane)
    )
    run()

    stream = stalled_stream(torch)
    with torch.cuda.stream(stream):
        plane.fill_(7)
        run()
    assert not stream.query()
    stream.synchronize()
    assert image.eq(torch.tensor([0, 7, 0])).all()

    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        run()
    plane.fill_(9)
    graph.replay()
    torch.cuda.synchronize()
    assert image.eq(torch.tensor([0, 9, 0])).all()


def test_two_frameworks_are_ordered_both_ways(torch):
    cupy = need("cupy")
    dst, src = cupy.zeros(64, "float32"), torch.zeros(64, device="cuda")
    with torch.cuda.stream(stalled_stream(torch)), cupy.cuda.Stream(non_blocking=True):
        src.fill_(7)
        xcopy.copy(dst, src)
        src.fill_(9)
        assert (dst.get() == 7).all()


def test_cupy_streams(torch):
    cupy = need("cupy")
    dst, src = cupy.zeros((2, 64), "float32")
    stream = cupy.cuda.Stream(non_blocking=True)
    cupy.cuda.Device().synchronize()
    with torch.cuda.stream(torch.cuda.ExternalStream(stream.ptr)):
        torch.cuda._sleep(STALL_CYCLES)
        torch.from_dlpack(src.__dlpack__(stream=-1)).fill_(7)
    with stream:
        xcopy.copy(dst[:32], src[:32])
    xcopy.copy(dst[32:], src[32:], stream=stream)
    stream.synchronize()
    assert (dst.get() == 7).all()


def test_a_graph_replays_with_new_bytes_and_new_device_lists(torch):
    src, rows, picked = torch.zeros(3, 8, 16, device="cuda")
    index = torch.arange(8, device="cuda")
    origins = torch.zeros(1, 2, dtype=torch.int32, device="cuda")
    pinned = xcopy.empty_pinned((2, 16), torch.float32)
    plan = xcopy.plan_copy(rows[:, 8:], src[:, :8])
    plan.run()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        xcopy.copy(rows[:, :8], src[:, 8:])
        plan.run()
        xcopy.copy_blocks(picked, None, src, index)
        xcopy.copy_blocks(pinned, None, src, [5, 1])
        tiles = xcopy.gather(src, origins, (2, 3))
    del plan
    for step in 1, 2:
        src.normal_()
        index.copy_(torch.randperm(8))
        origins.fill_(step)
        graph.replay()
        torch.cuda.synchronize()
        assert rows.equal(src.roll(8, 1))
        assert picked.equal(src[index])
        assert pinned.equal(src[[5, 1]].cpu())
        assert tiles[0].equal(src[step : step + 2, step : step + 3])


def test_sweeping_does_not_break_a_capture(torch):
    dst, src, other = torch.ones(3, 64, device="cuda")
    pinned = xcopy.empty_pinned(64, "float32")
    plan, alive = xcopy.plan_copy_blocks(pinned, [3, 1], src, [5, 9]), weakref.ref(pinned)
    plan.run()
    del plan, pinned
    graph, stream = torch.cuda.CUDAGraph(), stalled_stream(torch)
    xcopy.copy(other, src, stream=stream)
    with torch.cuda.stream(torch.cuda.Stream()):
        graph.capture_begin()
        xcopy.copy(dst, src)
        xcopy._native.sweeper_round()
        assert alive() is None
        with pytest.raises(xcopy.Error) as refusal:
            xcopy.copy(dst, np.zeros(64, "float32"))
        graph.capture_end()
    assert "capture" in refusal.value.status
    stream.synchronize()
    src.fill_(3)
    graph.replay()
    assert dst.eq(3).all()


@pytest.mark.parametrize("name", ["bfloat16", "float8_e4m3fn", "float8_e5m2", "bool", "complex64"])
def test_dtypes_agree_between_frameworks(torch, name):
    values = np.arange(24).reshape(4, 6).astype(getattr(ml_dtypes, name, name))
    tensor = torch.empty(4, 6, dtype=getattr(torch, name), device="cuda")
    xcopy.copy(tensor, values)
    tiles = xcopy.gather(tensor, [(3, 5)], (1, 2), value=1)
    pinned = xcopy.empty_pinned(2, tensor.dtype)
    assert pinned.is_pinned()
    xcopy.copy(pinned, tiles[0, 0])
    xcopy.synchronize()
    result = np.empty(2, values.dtype)
    xcopy.copy(result, pinned)
    assert_same(result, np.array([values[3, 5], 1], values.dtype))


def test_strided_device_lists_are_packed(torch):
    image = torch.arange(20.0, device="cuda").view(4, 5)
    assert xcopy.gather(image, (image > 16).nonzero(), (1, 1)).flatten().tolist() == [17, 18, 19]


def test_memory_made_in_a_capture(torch):
    x, y = torch.zeros(2, 8, 16, device="cuda")
    index = torch.arange(-1, 7, device="cuda")
    xcopy.copy_blocks(y, None, x, index + 1)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        xcopy.copy_blocks(y, None, x, (index + 1).short())
        turned = torch.empty(16, 8, device="cuda")
        xcopy.copy(turned, (y * 2).T)
        xcopy.fill(turned[3], 5)
    for _ in range(2):
        x.normal_()
        index.copy_(torch.randperm(8) - 1)
        graph.replay()
        assert y.equal(x[index + 1])
        assert turned.equal((y * 2).T.index_fill(0, torch.tensor([3]).cuda(), 5))


@pytest.mark.parametrize("how", ["call", "named stream", "dropped plan"])
def test_an_overlapping_copy_can_be_captured(torch, how):
    values = torch.arange(4096, device="cuda")
    xcopy.copy(values[1:], values[:-1])
    plan = xcopy.plan_copy(values[1:], values[:-1])
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        stream = torch.cuda.current_stream() if how == "named stream" else None
        plan.run() if how == "dropped plan" else xcopy.copy(values[1:], values[:-1], stream=stream)
    del plan
    bystanders = [torch.full_like(values[1:], -1) for _ in range(8)]
    graph.replay()
    graph.replay()
    assert values.tolist() == [0, 0, 0, *range(4093)]
    assert all(tensor.eq(-1).all() for tensor in bystanders)


def test_cupy_captures_an_overlapping_copy(torch):
    cupy = need("cupy")
    with cupy.cuda.Stream(non_blocking=True) as stream:
        values = cupy.asarray(np.arange(4096))
        xcopy.copy(values[1:], values[:-1])
        stream.begin_capture()
        xcopy.copy(values[1:], values[:-1])
        graph = stream.end_capture()
        bystander = cupy.asarray(np.full(4095, -1))
        graph.launch(stream)
        assert values.get().tolist() == [0, 0, *range(4094)]
        assert (bystander.get() == -1).all()


def test_gather_is_captured_on_the_stream_of_its_result(torch):
    image, out = need("cupy").asarray(np.ones((4, 4), "float32")), torch.zeros(1, 2, 2).cuda()
    xcopy.gather(image, [(1, 1)], (2, 2), out=out)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        xcopy.gather(image, [(1, 1)], (2, 2), out=out)
    out.zero_()
    graph.replay()
    assert out.eq(1).all()


def test_an_overlapping_copy_does_not_wait(torch):
    values = torch.arange(4096, device="cuda")
    xcopy.copy(values[1:], values[:-1])
    stream = stalled_stream(torch)
    xcopy.copy(values[1:], values[:-1], stream=stream)
    assert not stream.query()
    bystander = torch.empty_like(values[1:]).fill_(-1)
    xcopy.synchronize()
    assert values.tolist() == [0, 0, *range(4094)]
    assert bystander.eq(-1).all()


def test_a_stream_of_any_accelerator(torch):
    dst, src = torch.zeros(2, 64, device="cuda")[:, ::2]
    stalled = stalled_stream(torch)
    with torch.cuda.stream(stalled):
        src.fill_(7)
    stream = torch.Stream(stalled.stream_id, stalled.device_index, stalled.device_type)
    assert type(stream) is torch.Stream
    xcopy.copy(dst, src, stream=stream)
    assert xcopy.Queue(stream).handle == stalled.cuda_stream
    xcopy.synchronize()
    assert stalled.query()
    assert dst.eq(7).all()


def test_numba_arrays(torch):
    values = noise((6, 8), "int32")
    array = need("numba.cuda").to_device(values)
    tensor = torch.zeros(4, 6, dtype=torch.int32, device="cuda")
    xcopy.copy(tensor.T, array[:, ::2])
    xcopy.copy(array[:4, 1:7], tensor)
    values[:4, 1:7] = values[:, ::2].T.copy()
    assert_same(array.copy_to_host(), values)


def test_a_state_dict_goes_to_pinned_memory_and_back(torch):
    def model():
        return torch.nn.Sequential(torch.nn.Conv2d(3, 5, 3), torch.nn.BatchNorm2d(5))

    first, second = model().cuda().to(memory_format=torch.channels_last), model().cuda()
    saved = {key: value.pin_memory() for key, value in model().state_dict().items()}
    xcopy.copy(saved, first.state_dict())
    xcopy.copy(second.state_dict(), saved)
    assert all(second.state_dict()[key].equal(value) for key, value in first.state_dict().items())


@pytest.mark.parametrize("platform", ["cpu", "gpu"])
def test_jax_arrays_are_read_only(platform):
    if platform == "gpu":
        need_gpu()
    jax = need("jax")
    values = noise((6, 8), ml_dtypes.bfloat16)
    image = jax.device_put(values, jax.devices(platform)[0])
    result = np.zeros_like(values)
    xcopy.copy(result, image)
    assert_same(result, values)

    origins = jax.device_put(np.array([[1, 2]]), image.device)
    tiles = xcopy.gather(image, origins, (3, 4))
    assert tiles.device == image.device
    assert_same(np.asarray(tiles)[0], values[1:4, 2:6])
    with pytest.raises(ValueError, match="dst is read-only"):
        xcopy.copy(image, result)
