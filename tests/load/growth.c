/*
 * How work and memory grow with a request. This program runs on copies of the core and of the cpu
 * backend that count the basic blocks they enter, so nothing here depends on a clock.
 */
#include "faults/inject.h"
#include "support/support.h"

#include <string.h>
#include <sys/mman.h>

static uint64_t steps;

/* NOLINTBEGIN(bugprone-reserved-identifier): -fsanitize-coverage=trace-pc calls it by this name */
__attribute__((visibility("default"))) void __sanitizer_cov_trace_pc(void);
void __sanitizer_cov_trace_pc(void)
{
    steps++;
}
/* NOLINTEND(bugprone-reserved-identifier) */

enum {
    USUAL = 1024,
    MOST = 10 * USUAL,
    SIZE = 16, /* bytes in each entry */
    LAYERS = 80,
    /* In percent. The usual batch gets a little for free: tables on the stack, and no splitting. */
    TENFOLD = 1050,
};

static xcopy_context *ctx;
static uint8_t src[LAYERS][2 * MOST][SIZE], dst[LAYERS][MOST][SIZE];
static int32_t order[MOST];

typedef struct cost {
    uint64_t steps, bytes;
} cost;

/* Each request makes ready, then calls this just before the part that counts. */
static cost start;
static void start_counting(void)
{
    start = (cost){steps, inject_usage().bytes};
}

static cost counted(void)
{
    return (cost){steps - start.steps, inject_usage().bytes - start.bytes};
}

static void shuffle(size_t count)
{
    for (uint64_t i = 0, r = 0; i < count; i++) {
        const size_t other = test_random(&r) % (i + 1);
        order[i] = order[other];
        order[other] = (int32_t)i;
    }
}

static cost boxes(size_t count)
{
    static xcopy_memcpy3d_params batch[MOST];
    for (size_t i = 0; i < count; i++)
        batch[i] = *xcopy_memcpy3d_params(.src = {src[0][order[i]]}, .dst = {dst[0][i]},
                                          .width = SIZE, .height = 1, .depth = 1);
    start_counting();
    assert_ok(xcopy_memcpy3d_batch(ctx, batch, count, NULL));
    return counted();
}

static cost planned_blocks_in(size_t count, uint64_t layers)
{
    const xcopy_dma_params *params =
        xcopy_dma_params(.src = {src, .element_size = SIZE, .count = count, .layer_count = layers},
                         .dst = {dst, .element_size = SIZE, .count = count, .layer_count = layers},
                         .count = count, .src_index = {order});
    xcopy_plan *plan;
    start_counting();
    assert_ok(xcopy_plan_dma(ctx, params, NULL, &plan));
    assert_ok(xcopy_plan_run(plan, NULL));
    assert_ok(xcopy_plan_release(plan, NULL));
    return counted();
}

static cost planned_blocks(size_t count)
{
    return planned_blocks_in(count, 1);
}

/* The core must prove that no element is both read and written. */
static cost blocks_within_one_array(size_t count)
{
    static int32_t to[MOST];
    for (size_t i = 0; i < count; i++)
        to[i] = order[i] + (int32_t)count;
    const xcopy_buffer_array array = {src, .element_size = SIZE, .count = 2 * count};
    start_counting();
    assert_ok(xcopy_dma(ctx,
                        xcopy_dma_params(.src = array, .dst = array, .count = count,
                                         .src_index = {order}, .dst_index = {to}),
                        NULL));
    return counted();
}

static cost tiles(size_t count)
{
    static int32_t origins[MOST][2];
    for (size_t i = 0; i < count; i++)
        origins[i][0] = origins[i][1] = (int32_t)(i % 64) - 2;
    const xcopy_image image = {{{src, .width = 64, .height = 64, .pixel_size = 1}}};
    start_counting();
    assert_ok(xcopy_gather(ctx,
                           xcopy_tiles_params(.images = &image, .tiles = {{dst}}, .tile_width = 4,
                                              .tile_height = 4, .count = count,
                                              .origins = {origins}, .padding = XCOPY_PAD_REFLECT),
                           NULL));
    return counted();
}

static cost mappings(size_t count)
{
    static xcopy_map_params entries[MOST];
    xcopy_array *array;
    xcopy_pool *pool;
    assert_ok(
        xcopy_array_create(ctx,
                           xcopy_array_params(.width = 128 * 256, .height = MOST / 128 * 256,
                                              .device = XCOPY_HOST, .flags = XCOPY_ARRAY_SPARSE),
                           &array));
    assert_ok(xcopy_pool_create(
        ctx, xcopy_pool_params(.bytes = 64ul * XCOPY_TILE_BYTES, .device = XCOPY_HOST), &pool));
    for (size_t i = 0; i < count; i++) {
        const uint32_t tile = (uint32_t)order[i];
        entries[i] = *xcopy_map_params(.array = array, .pool = pool,
                                       .pool_offset = tile % 64ul * XCOPY_TILE_BYTES,
                                       .region = {.x = tile % 128 * 256,
                                                  .y = tile / 128 * 256,
                                                  .width = 256,
                                                  .height = 256});
    }
    start_counting();
    assert_ok(xcopy_array_map(ctx, entries, count, NULL));
    const cost spent = counted();
    assert_ok(xcopy_array_release(array, NULL));
    assert_ok(xcopy_pool_release(pool, NULL));
    return spent;
}

static void check_growth(cost (*request)(size_t count))
{
    shuffle(USUAL);
    request(USUAL); /* starts the backend */
    const cost usual = request(USUAL);
    shuffle(MOST);
    const cost most = request(MOST);
    print_message("steps %zu to %zu, bytes %zu to %zu\n", usual.steps, most.steps, usual.bytes,
                  most.bytes);
    assert_true(usual.steps > USUAL);
    assert_true(100 * most.steps <= TENFOLD * usual.steps);
    assert_true(100 * most.bytes <= TENFOLD * usual.bytes);
}

static void requests_grow_with_their_entries(void **state)
{
    (void)state;
    check_growth(boxes);
    check_growth(planned_blocks);
    check_growth(blocks_within_one_array);
    check_growth(tiles);
    check_growth(mappings);
}

static void memory_grows_with_the_list_and_not_with_its_layers(void **state)
{
    (void)state;
    shuffle(MOST);
    const uint64_t one = planned_blocks_in(MOST, 1).bytes;
    assert_true(one >= MOST * sizeof *order);
    assert_true(planned_blocks_in(MOST, LAYERS).bytes <= one + LAYERS * 256ul);
}

static void expect_quick_refusal(xcopy_status status, const char *limit)
{
    const cost spent = counted();
    assert_refused(status, XCOPY_ERR_RANGE, limit);
    assert_true(spent.steps < 1000 && spent.bytes == 0);
    start_counting();
}

/* Each table lies in memory that cannot be read. */
static void a_request_past_a_limit_is_refused_unread(void **state)
{
    (void)state;
    const void *nothing = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(nothing != MAP_FAILED);
    const xcopy_buffer_array from = {src, .element_size = 1, .count = 1},
                             to = {dst, .element_size = 1, .count = 1};
    const xcopy_buffer_array layered = {
        .layers = nothing, .element_size = 1, .count = 1, .layer_count = XCOPY_MAX_LAYERS + 1};
    const xcopy_image image = {{{src, .width = 1, .height = 1, .pixel_size = 1}}};
    xcopy_tiles_params *params =
        xcopy_tiles_params(.images = &image, .tiles = {{dst}}, .tile_width = 1, .tile_height = 1,
                           .count = XCOPY_MAX_ENTRIES + 1ull, .origins = {nothing});

    start_counting();
    expect_quick_refusal(xcopy_memcpy3d_batch(ctx, nothing, XCOPY_MAX_BOXES + 1, NULL), "16777216");
    expect_quick_refusal(xcopy_array_map(ctx, nothing, XCOPY_MAX_BOXES + 1, NULL), "16777216");
    expect_quick_refusal(
        xcopy_dma(ctx,
                  xcopy_dma_params(.src = from, .dst = to, .count = XCOPY_MAX_ENTRIES + 1ull,
                                   .src_index = {nothing}, .dst_index = {nothing}),
                  NULL),
        "2147483647");
    expect_quick_refusal(
        xcopy_dma(ctx, xcopy_dma_params(.src = layered, .dst = layered, .count = 1), NULL), "1024");
    expect_quick_refusal(xcopy_gather(ctx, params, NULL), "2147483647");
    params->count = 1;
    params->images = nothing;
    params->image_count = XCOPY_MAX_IMAGES + 1;
    expect_quick_refusal(xcopy_scatter(ctx, params, NULL), "65536");
    munmap((void *)nothing, 1);
}

int main(void)
{
    const char *ini = "[backend cpu]\npath = " COUNTED_CPU_PATH "\nthreads = 1\n"
                      "[memcpy3d]\nbackends = cpu\n[array_map]\nbackends = cpu\n"
                      "[dma]\nbackends = cpu\n[gather_scatter]\nbackends = cpu\n";
    assert_ok(xcopy_open(xcopy_open_params(.config_text = ini), &ctx));
    inject_install();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(requests_grow_with_their_entries),
        cmocka_unit_test(memory_grows_with_the_list_and_not_with_its_layers),
        cmocka_unit_test(a_request_past_a_limit_is_refused_unread),
    };
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    xcopy_close(ctx);
    return failures;
}
