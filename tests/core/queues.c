/* GPU queues: events, releases that follow work, and requests that span kinds of memory. */
#include "fixture.h"

enum {
    BYTES = 1 << 20
};

static xcopy_buffer *make_buffer(xcopy_kind kind)
{
    xcopy_buffer *buffer = NULL;
    assert_ok(xcopy_buffer_create(ctx, xcopy_buffer_params(.bytes = BYTES, .kind = kind), &buffer));
    return buffer;
}

static xcopy_queue *make_queue(const xcopy_queue_params *params)
{
    xcopy_queue *queue = NULL;
    assert_ok(xcopy_queue_create(ctx, params, &queue));
    return queue;
}

static xcopy_memcpy3d_params flat(const void *dst, const void *src, uint64_t bytes)
{
    return *xcopy_memcpy3d_params(.src = {src}, .dst = {dst}, .width = bytes, .height = 1,
                                  .depth = 1);
}

static void copy(const xcopy_buffer *dst, const xcopy_buffer *src, xcopy_queue *queue)
{
    const xcopy_memcpy3d_params box = flat(xcopy_buffer_ptr(dst), xcopy_buffer_ptr(src), BYTES);
    assert_ok(xcopy_memcpy3d(ctx, &box, queue));
}

TEST(an_event_orders_two_queues_and_a_release_follows_its_work)
{
    xcopy_buffer *up = make_buffer(XCOPY_KIND_PINNED), *down = make_buffer(XCOPY_KIND_PINNED);
    xcopy_buffer *device = make_buffer(XCOPY_KIND_DEVICE);
    xcopy_queue *first = make_queue(NULL);
    xcopy_queue *second =
        make_queue(xcopy_queue_params(.flags = XCOPY_QUEUE_WRAP | XCOPY_QUEUE_PRIMARY));
    xcopy_event *event;
    assert_non_null(xcopy_queue_stream(first));
    test_fill_random(xcopy_buffer_ptr(up), BYTES, 5);

    copy(device, up, first);
    assert_ok(xcopy_event_record(first, &event));
    xcopy_queue_release(first);
    assert_ok(xcopy_queue_follow(second, event));
    copy(down, device, second);
    assert_ok(xcopy_buffer_release(device, second));
    assert_ok(xcopy_queue_wait(second));
    assert_ok(xcopy_event_poll(event));
    assert_ok(xcopy_event_wait(event));
    assert_memory_equal(xcopy_buffer_ptr(down), xcopy_buffer_ptr(up), BYTES);

    xcopy_event_release(event);
    assert_ok(xcopy_buffer_release(up, second));
    assert_ok(xcopy_buffer_release(down, NULL));
    xcopy_queue_release(second);
}

TEST(memory_is_registered_once_at_a_time)
{
    xcopy_buffer *pinned, *again;
    xcopy_queue *queue = make_queue(NULL);
    assert_ok(xcopy_buffer_register(ctx, source, sizeof source, &pinned));
    assert_int_equal(xcopy_buffer_kind(pinned), XCOPY_KIND_PINNED);
    refused(xcopy_buffer_register(ctx, source, sizeof source, &again), INVALID,
            "pinned memory already");
    assert_ok(xcopy_buffer_release(pinned, queue));
    assert_ok(xcopy_queue_wait(queue));
    assert_int_equal(xcopy_buffer_kind(wrap(source, 8)), XCOPY_KIND_HOST);
    xcopy_queue_release(queue);
}

TEST(a_batch_has_one_step_for_each_pair_of_kinds)
{
    xcopy_buffer *device = make_buffer(XCOPY_KIND_DEVICE);
    uint8_t *gpu = xcopy_buffer_ptr(device);
    const xcopy_memcpy3d_params out[] = {flat(gpu, source, 64), flat(target, source, 64),
                                         flat(gpu + 64, source + 64, 64)};
    const xcopy_memcpy3d_params back = flat(target + 64, gpu, 128);
    xcopy_plan *plan = NULL;
    assert_ok(xcopy_plan_memcpy3d(ctx, out, 3, NULL, &plan));
    assert_string_equal(xcopy_plan_backend(plan, 1), "cpu");
    assert_null(xcopy_plan_backend(plan, 2));
    refused(xcopy_plan_run_rebased(plan, &(xcopy_rebase){target, gpu + 999}, 1, NULL), INVALID,
            "is device memory");

    assert_ok(xcopy_plan_run(plan, NULL));
    assert_ok(xcopy_memcpy3d(ctx, &back, NULL));
    assert_memory_equal(target, source, 64);
    assert_memory_equal(target + 64, source, 128);
    assert_ok(xcopy_plan_release(plan, NULL));
    assert_ok(xcopy_buffer_release(device, NULL));
}

TEST(layers_may_mix_pinned_with_pageable_memory_but_not_with_the_gpus)
{
    xcopy_buffer *pinned = make_buffer(XCOPY_KIND_PINNED), *device = make_buffer(XCOPY_KIND_DEVICE);
    xcopy_layer layers[] = {{source}, {.buffer = device}};
    const xcopy_dma_params *params = xcopy_dma_params(
            .src = {.layers = layers, .layer_count = 2, .element_size = 32, .count = 1},
            .dst = {target, .layer_count = 2, .element_size = 32, .count = 1}, .count = 1);
    refused(xcopy_dma(ctx, params, NULL), INVALID, "src, layer 1: is device memory");

    layers[1].buffer = pinned;
    memcpy(xcopy_buffer_ptr(pinned), source + 32, 32);
    assert_ok(xcopy_dma(ctx, params, NULL));
    assert_memory_equal(target, source, 64);
    assert_ok(xcopy_buffer_release(device, NULL));
    assert_ok(xcopy_buffer_release(pinned, NULL));
}

TEST(a_side_may_insist_on_its_cuda_context)
{
    xcopy_buffer *device = make_buffer(XCOPY_KIND_DEVICE);
    xcopy_memcpy3d_params box = flat(target, xcopy_buffer_ptr(device), 8);
    box.src.context = source;
    refused(xcopy_memcpy3d(ctx, &box, NULL), INVALID, "src: context is");
    assert_ok(xcopy_buffer_release(device, NULL));
}

TEST(a_gpu_describes_itself)
{
    xcopy_device_info info = {.size = sizeof info};
    assert_ok(xcopy_device_query(ctx, 0, &info));
    require(info.name[0] && info.memory_bytes > 0);
    assert_int_not_equal(xcopy_device_query(ctx, xcopy_device_count(ctx), &info), XCOPY_OK);
}

int main(void)
{
    test_require_gpu();
    const struct CMUnitTest tests[] = {
        CASE(an_event_orders_two_queues_and_a_release_follows_its_work),
        CASE(memory_is_registered_once_at_a_time),
        CASE(a_batch_has_one_step_for_each_pair_of_kinds),
        CASE(layers_may_mix_pinned_with_pageable_memory_but_not_with_the_gpus),
        CASE(a_side_may_insist_on_its_cuda_context),
        CASE(a_gpu_describes_itself),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
