/* The engines under load: floods, a full ring, time-outs and shutdown. */
#include <dirent.h>
#include <string.h>

#include "rig.h"

static void flood(test_rig *rig, unsigned blocks, unsigned count)
{
    const size_t element = 16;
    rig_pair(rig, element, count, 0);
    test_memory *errors = rig_memory(rig, XCOPY_KIND_PINNED, sizeof(unsigned));
    rig_launch(rig, "flood", blocks, 1024, 1, errors->ptr, count);
    for (size_t i = 0; i < count; i++)
        memcpy(rig->memories[0].model + i * element,
               rig->memories[1].model + test_flood_source(i, count) * element, element);
    assert_ok(xcopy_datapath_wait(rig->datapath, rig->queue));
    rig_expect_models(rig);
    const xcopy_datapath_info info = rig_info(rig);
    assert_int_equal(info.descriptors, rig->proxy ? count : 0);
    assert_true(info.copies <= info.descriptors / 2);
}

static void ten_million_descriptors_from_a_full_grid(void **state)
{
    flood(*state, rig_full_grid(*state, "flood"), 10000000);
}

static void thousands_of_threads_take_turns_at_a_tiny_ring(void **state)
{
    flood(*state, 4, 65536);
}

/* Copies of 128 MiB take milliseconds, so with a bound of one the proxy looks stuck. */
static void time_outs_lose_nothing_and_pass(void **state)
{
    enum {
        BIG = 4,
        COUNT = 400
    };
    test_rig *rig = *state;
    const size_t element = 128 << 20;
    rig_pair(rig, element, 2, 1);
    uint8_t *device = rig->memories[0].model, *pinned = rig->memories[1].model;

    test_request requests[COUNT] = {{.src = {1}}, {.src = {1}, .ending = TEST_POLL}};
    for (int i = 0; i < 2; i++) {
        assert_refused(rig_run(rig, "script_block", 1, &requests[i], 1), XCOPY_ERR_TIMEOUT,
                       "did not complete");
        assert_true(requests[i].enqueued == XCOPY_OK && requests[i].completed == XCOPY_ERR_TIMEOUT);
    }
    memcpy(device, pinned, element);

    for (xcopy_u64 i = 0; i < COUNT; i++) {
        const test_slice dst = {0, 1, 0, i * 8, 4}, src = {1, 1, 0, i * 8, 4};
        requests[i] = i < BIG ? (test_request){.src = {1}} : (test_request){dst, src};
        requests[i].ending = TEST_LEAVE;
    }
    assert_refused(rig_run(rig, "script_block", 1, requests, COUNT), XCOPY_ERR_TIMEOUT,
                   "ring stayed full");
    for (size_t i = 0; i < COUNT; i++) {
        assert_true(requests[i].enqueued == XCOPY_OK ||
                    (i >= 32 && requests[i].enqueued == XCOPY_ERR_TIMEOUT));
        if (i >= BIG && requests[i].enqueued == XCOPY_OK)
            memcpy(device + element + i * 8, pinned + element + i * 8, 4);
    }
    rig_expect_models(rig);

    rig->handle.ring.timeout_ns *= 2000;
    rig_run_ok(rig, "script_block", &(test_request){.dst = {0, 1}, .src = {1, 1}}, 1);
    memcpy(device + element, pinned + element, element);
    rig_expect_models(rig);
}

static int thread_count(void)
{
    DIR *tasks = opendir("/proc/self/task");
    require(tasks);
    int count = 0;
    while (readdir(tasks))
        count++;
    closedir(tasks);
    return count;
}

static void release_completes_what_nobody_waited_for_and_leaves_no_thread(void **state)
{
    enum {
        COUNT = 64,
        ELEMENT = 65536,
        ROUNDS = 20
    };
    test_rig *rig = *state;
    test_memory *device = rig_memory(rig, XCOPY_KIND_DEVICE, (size_t)COUNT * ELEMENT);
    test_memory *pinned = rig_memory(rig, XCOPY_KIND_PINNED, (size_t)COUNT * ELEMENT);
    const xcopy_buffer_array arrays[] = {{device->ptr, .element_size = ELEMENT, .count = COUNT},
                                         {pinned->ptr, .element_size = ELEMENT, .count = COUNT}};
    test_request *requests =
        (void *)rig_memory(rig, XCOPY_KIND_PINNED, COUNT * sizeof *requests)->ptr;
    const int threads = thread_count();
    for (long long round = 0; round < ROUNDS; round++) {
        for (long long i = 0; i < COUNT; i++)
            requests[i] =
                (test_request){{1, i}, {0, (i * 7 + round) % COUNT}, .ending = TEST_LEAVE};
        rig_datapath(rig, xcopy_datapath_params(arrays, .array_count = 2));
        rig_launch(rig, "script_warp", 2, 64, 1, requests, COUNT);
        assert_ok(xcopy_datapath_release(rig->datapath, NULL));
        rig->datapath = NULL;
        for (long long i = 0; i < COUNT; i++)
            require(!memcmp(pinned->ptr + i * ELEMENT,
                            device->model + requests[i].src.index * ELEMENT, ELEMENT));
    }
    assert_true(thread_count() <= threads + 1); /* the system may list the last for a moment */
}

static void a_kernel_in_a_graph_reads_new_bytes_at_each_replay(void **state)
{
    test_rig *rig = *state;
    rig_pair(rig, 4096, 1, 0);
    test_memory *request = rig_memory(rig, XCOPY_KIND_PINNED, sizeof(test_request));
    memcpy(request->ptr, &(test_request){.src = {1}}, request->bytes);
    memcpy(request->model, request->ptr, request->bytes);
    CUgraph graph;
    CUgraphExec exec;
    rig_kernel(rig, "script_warp");
    assert_cu(StreamBeginCapture, rig->stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    rig_launch(rig, "script_warp", 1, 32, 1, request->ptr, 1);
    assert_cu(StreamEndCapture, rig->stream, &graph);
    assert_cu(GraphInstantiateWithFlags, &exec, graph, 0);
    for (uint64_t replay = 100; replay < 102; replay++) {
        test_fill_random(rig->memories[1].ptr, 4096, replay);
        for (int i = 0; i < 2; i++)
            test_fill_random(rig->memories[i].model, 4096, replay);
        assert_cu(GraphLaunch, exec, rig->stream);
        assert_ok(xcopy_datapath_wait(rig->datapath, rig->queue));
        rig_expect_models(rig);
    }
    assert_cu(GraphExecDestroy, exec);
    assert_cu(GraphDestroy, graph);
}

int main(void)
{
    test_require_gpu();
    const struct CMUnitTest tests[] = {
        ON_BOTH_ENGINES(ten_million_descriptors_from_a_full_grid),
        ON_ENGINE(thousands_of_threads_take_turns_at_a_tiny_ring, "proxy", "ring_slots = 64"),
        ON_ENGINE(time_outs_lose_nothing_and_pass, "proxy", "ring_slots = 32"),
        ON_BOTH_ENGINES(release_completes_what_nobody_waited_for_and_leaves_no_thread),
        ON_BOTH_ENGINES(a_kernel_in_a_graph_reads_new_bytes_at_each_replay),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
