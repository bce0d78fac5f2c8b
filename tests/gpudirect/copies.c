/* Element copies that kernels enqueue, in every form and on both engines. */
#include <string.h>

#include "rig.h"

enum {
    ELEMENT = 4160,
    STRIDE = 4176,
    COUNT = 400,
    LAYERS = 3,
    KINDS = 2,
};

static uint8_t *model_of(test_memory *const *memories, const test_slice *slice)
{
    return memories[slice->array]->model + (slice->layer * COUNT + slice->index) * STRIDE +
           slice->offset;
}

/* Arrays 0 and 1 are sources, 2 and 3 destinations; the odd ones are pinned. */
static void slices_at_every_alignment_in_every_direction(void **state)
{
    test_rig *rig = *state;
    test_memory *memories[2 * KINDS];
    xcopy_buffer_array arrays[2 * KINDS];
    for (int i = 0; i < 2 * KINDS; i++) {
        memories[i] = rig_memory(rig, i % 2 ? XCOPY_KIND_PINNED : XCOPY_KIND_DEVICE,
                                 (size_t)LAYERS * COUNT * STRIDE);
        arrays[i] = (xcopy_buffer_array){.buffer = memories[i]->buffer,
                                         .element_size = ELEMENT,
                                         .stride = STRIDE,
                                         .count = COUNT,
                                         .layer_count = LAYERS};
    }
    rig_datapath(rig, xcopy_datapath_params(.arrays = arrays, .array_count = 2 * KINDS));

    static const unsigned widths[] = {1, 4, 15, 16, 17, 63, 64, 65, 79, 128, 1000, 4096, 4099};
    static test_request requests[KINDS * LAYERS * COUNT];
    const size_t count = sizeof requests / sizeof *requests;
    uint64_t seed = 5, crossings = 0;
    for (int scope = 0; scope < SCOPES; scope++) {
        for (long long i = 0; i < (long long)count; i++) {
            const uint64_t bytes = widths[test_random(&seed) % (sizeof widths / sizeof *widths)];
            const uint64_t unit = 1u << test_random(&seed) % 3 * 2;
            test_request *r = &requests[i];
            *r = (test_request){
                .dst = {KINDS + i % KINDS, i / KINDS % COUNT, i / KINDS / COUNT, .bytes = bytes},
                .src = {.bytes = bytes},
                .ending = (int)(test_random(&seed) % 3),
            };
            r->src.array = (long long)(test_random(&seed) % KINDS);
            r->src.index = (long long)(test_random(&seed) % COUNT);
            r->src.layer = (long long)(test_random(&seed) % LAYERS);
            r->src.offset = test_random(&seed) % 32 / unit * unit;
            r->dst.offset = test_random(&seed) % 32 / unit * unit;
            memcpy(model_of(memories, &r->dst), model_of(memories, &r->src), bytes);
            crossings += r->src.array != r->dst.array % KINDS;
        }
        rig_run_ok(rig, rig_scripts[scope], requests, count);
        rig_expect_models(rig);
    }
    assert_int_equal(rig_info(rig).descriptors, rig->proxy ? crossings : 0);
}

static void a_team_sees_its_own_writes_and_then_the_copy(void **state)
{
    test_rig *rig = *state;
    enum {
        BLOCKS = 3,
        THREADS = 96,
        BYTES = 1200
    };
    const size_t teams = (size_t)BLOCKS * THREADS;
    test_memory *errors = rig_memory(rig, XCOPY_KIND_PINNED, sizeof(unsigned));
    memset(errors->ptr, 0, errors->bytes);
    const xcopy_buffer_array arrays[] = {
        {rig_memory(rig, XCOPY_KIND_DEVICE, teams * BYTES)->ptr, .element_size = BYTES,
         .count = teams},
        {rig_memory(rig, XCOPY_KIND_PINNED, teams * BYTES)->ptr, .element_size = BYTES,
         .count = teams},
    };
    rig_datapath(rig, xcopy_datapath_params(.arrays = arrays, .array_count = 2));
    static const char *const kernels[SCOPES] = {"echo_thread", "echo_warp", "echo_block"};
    for (int scope = 0; scope < SCOPES; scope++) {
        const unsigned rounds = 20 + 40 * (unsigned)scope;
        rig_launch(rig, kernels[scope], BLOCKS, THREADS, 1, errors->ptr, rounds);
        assert_ok(xcopy_datapath_wait(rig->datapath, rig->queue));
        assert_int_equal(*(unsigned *)errors->ptr, 0);
        assert_int_equal(((const unsigned *)arrays[1].ptr)[7], ((rounds - 1) << 12) + 7);
    }
}

/* The driver refuses a copy across two registrations, so no such copy may be made or merged. */
static void neighbours_across_a_seam(void **state)
{
    test_rig *rig = *state;
    const size_t half = 1 << 20, element = 8192;
    uint8_t *host = aligned_alloc(4096, 2 * half);
    require(host);
    test_fill_random(host, 2 * half, 77);
    xcopy_buffer *halves[2];
    for (size_t i = 0; i < 2; i++)
        assert_ok(xcopy_buffer_register(rig->ctx, host + i * half, half, &halves[i]));
    test_memory *device = rig_memory(rig, XCOPY_KIND_DEVICE, 3 * element);
    const xcopy_buffer_array arrays[] = {
        {device->ptr, .element_size = element, .count = 3},
        {host + half - element, .element_size = element, .count = 1, .layer_count = 2},
        {host + half - element / 2, .element_size = element, .count = 1},
    };
    rig_datapath(rig, xcopy_datapath_params(.arrays = arrays, .array_count = 3));
    test_request requests[] = {
        {.dst = {0, 0}, .src = {1, 0, 0}},
        {.dst = {0, 1}, .src = {1, 0, 1}},
        {.dst = {0, 2}, .src = {2, 0}},
    };
    rig_run_ok(rig, "script_thread", requests, 3);
    memcpy(device->model, host + half - element, 2 * element);
    memcpy(device->model + 2 * element, host + half - element / 2, element);
    rig_expect_models(rig);
    for (size_t i = 0; i < 2; i++)
        assert_ok(xcopy_buffer_release(halves[i], NULL));
    free(host);
}

static void managed_memory_is_left_to_the_threads(void **state)
{
    test_rig *rig = *state;
    test_memory *pinned = rig_memory(rig, XCOPY_KIND_PINNED, 4096);
    CUdeviceptr managed;
    assert_cu(MemAllocManaged, &managed, 4096, CU_MEM_ATTACH_GLOBAL);
    const xcopy_buffer_array arrays[] = {{(void *)managed, .element_size = 4096, .count = 1},
                                         {pinned->ptr, .element_size = 4096, .count = 1}};
    rig_datapath(rig, xcopy_datapath_params(.arrays = arrays, .array_count = 2));
    rig_run_ok(rig, "script_warp", &(test_request){.dst = {0, 0}, .src = {1, 0}}, 1);
    assert_memory_equal((void *)managed, pinned->model, 4096);
    assert_int_equal(rig_info(rig).descriptors, 0);
    assert_cu(MemFree, managed);
}

/* Uses the rig's kernels, but a CUDA context, memory and a null stream of its own. */
static void in_a_context_that_is_not_primary(void **state)
{
    test_rig *rig = *state;
    test_memory *pinned = rig_memory(rig, XCOPY_KIND_PINNED, 4096);
    CUcontext context, current;
    CUdeviceptr device;
    assert_cu(CtxCreate, &context, 0, 0);
    assert_cu(MemAlloc, &device, 4096);
    const xcopy_buffer_array arrays[] = {{(void *)device, .element_size = 4096, .count = 1},
                                         {pinned->ptr, .element_size = 4096, .count = 1}};
    test_rig guest = {.ctx = rig->ctx, .library = rig->library};
    rig_datapath(&guest, xcopy_datapath_params(.arrays = arrays, .array_count = 2));
    assert_ok(
        xcopy_queue_create(rig->ctx, xcopy_queue_params(.flags = XCOPY_QUEUE_WRAP), &guest.queue));
    rig_run_ok(&guest, "script_warp", &(test_request){.dst = {0, 0}, .src = {1, 0}}, 1);
    uint8_t got[4096];
    rig_transfer(&guest, got, (void *)device, sizeof got);
    assert_memory_equal(got, pinned->model, sizeof got);
    assert_ok(xcopy_datapath_release(guest.datapath, NULL));
    xcopy_queue_release(guest.queue);
    assert_cu(CtxGetCurrent, &current);
    assert_ptr_equal(current, context);
    assert_cu(CtxDestroy, context);
}

int main(void)
{
    test_require_gpu();
    const struct CMUnitTest tests[] = {
        ON_BOTH_ENGINES(slices_at_every_alignment_in_every_direction),
        ON_BOTH_ENGINES(a_team_sees_its_own_writes_and_then_the_copy),
        ON_BOTH_ENGINES(neighbours_across_a_seam),
        ON_ENGINE(managed_memory_is_left_to_the_threads, "proxy"),
        ON_BOTH_ENGINES(in_a_context_that_is_not_primary),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
