/* What memcpy3D refuses, and what it makes of the rest before a backend sees it. */
#include "fixture.h"

#define COPY(...) xcopy_memcpy3d(ctx, xcopy_memcpy3d_params(__VA_ARGS__), NULL)
#define ROW(bytes) .width = (bytes), .height = 1, .depth = 1
#define FLAT(bytes) .src = {source}, .dst = {target}, ROW(bytes)

TEST(an_empty_request_succeeds_with_no_memory)
{
    assert_ok(COPY(.width = 0, .height = 1, .depth = 1));
    assert_ok(COPY(.src = {source}, .dst = {target}, .width = 8, .height = 8));
    assert_ok(xcopy_memcpy3d_batch(ctx, NULL, 0, NULL));
    require(target_untouched());
}

TEST(memory_is_named_exactly_once)
{
    const xcopy_buffer *buffer = wrap(source, 64);
    const xcopy_array *array = make_array(xcopy_array_params(.width = 64, .device = XCOPY_HOST));
    refused(COPY(.dst = {target}, ROW(8)), INVALID, "src: no memory");
    refused(COPY(.src = {source, buffer}, .dst = {target}, ROW(8)), INVALID, "both ptr and buffer");
    refused(COPY(.src = {source}, .dst = {target, .array = array}, ROW(8)), INVALID,
            "dst: both array and ptr");
    refused(COPY(.src = {.array = array, .row_pitch = 8}, .dst = {target}, ROW(8)), INVALID,
            "row_pitch");
    refused(COPY(.src = {source, .level = 1}, .dst = {target}, ROW(8)), INVALID, "level");
    refused(COPY(.src = {target}, .dst = {target + 7}, ROW(8)), OVERLAP, "overlap");
    refused(COPY(.src = {.buffer = buffer}, .dst = {target}, ROW(65)), RANGE, "src: reaches");
    refused(xcopy_memcpy3d(NULL, xcopy_memcpy3d_params(FLAT(8)), NULL), INVALID, "ctx is NULL");
    refused(xcopy_memcpy3d(ctx, NULL, NULL), INVALID, "params is NULL");
}

TEST(a_pitch_below_the_width_gives_both_numbers)
{
    refused(COPY(.src = {source, .row_pitch = 255}, .dst = {target}, .width = 256, .height = 2,
                 .depth = 1),
            INVALID, "src: row_pitch 255 is below the width 256");
    refused(COPY(.src = {source}, .dst = {target, .slice_pitch = 7}, .width = 8, .height = 1,
                 .depth = 2),
            INVALID, "dst: slice_pitch 7 is below the width 8");
}

TEST(sizes_that_overflow_are_refused)
{
    const uint64_t huge = UINT64_C(1) << 63;
    refused(COPY(.src = {source, .row_pitch = huge}, .dst = {target}, .width = 4, .height = 3,
                 .depth = 1),
            RANGE, "overflow");
    refused(COPY(.src = {source}, .dst = {target, .offset = UINT64_MAX}, ROW(2)), RANGE,
            "overflow");
    refused(COPY(.src = {source}, .dst = {target}, .width = 1ull << 32, .height = 1ull << 32,
                 .depth = 1),
            RANGE, "overflow");
    refused(xcopy_memcpy3d_batch(ctx, xcopy_memcpy3d_params(FLAT(8)), XCOPY_MAX_BOXES + 1, NULL),
            RANGE, "limit");
}

TEST(a_buffer_is_checked_to_the_byte)
{
    const xcopy_buffer *buffer = wrap(target, 100);
    refused(COPY(.src = {source}, .dst = {.buffer = buffer, .offset = 90, .x = 3}, ROW(8)), RANGE,
            "dst: reaches byte 101 of a buffer of 100");
    assert_ok(COPY(.src = {source}, .dst = {.buffer = buffer, .offset = 90, .x = 2}, ROW(8)));
    assert_memory_equal(target + 92, source, 8);
}

TEST(arrays_take_whole_elements_within_their_bounds)
{
    const xcopy_array *quads = make_array(
        xcopy_array_params(.width = 8, .height = 8, .layers = 2, .levels = 2,
                           .format = XCOPY_FORMAT_F32, .channels = 4, .device = XCOPY_HOST));
    const xcopy_array *bytes = make_array(xcopy_array_params(.width = 64, .device = XCOPY_HOST));
#define READ(bytes, ...) COPY(.src = {.array = quads, __VA_ARGS__}, .dst = {target}, ROW(bytes))
    refused(READ(47, .x = 0), INVALID, "src: width is 47 bytes");
    refused(READ(16, .x = 4), INVALID, "src: x is 4 bytes");
    refused(READ(80, .level = 1), RANGE, "width 80 run past the array's 64");
    refused(READ(16, .y = 8), RANGE, "y 8");
    refused(READ(16, .z = 1, .layer = 1), RANGE, "z 2");
    refused(READ(16, .level = 2), RANGE, "level is 2");
    refused(READ(16, .layer = 2), RANGE, "layer is 2");
    refused(COPY(.src = {.array = quads}, .dst = {.array = bytes}, ROW(16)), INVALID,
            "element size of 16 bytes, and dst.array one of 1");
    refused(COPY(.src = {.array = bytes}, .dst = {.array = bytes, .x = 15}, ROW(16)), OVERLAP,
            "overlap");
    assert_ok(COPY(.src = {.array = bytes}, .dst = {.array = bytes, .x = 16}, ROW(16)));
}

TEST(one_bad_box_refuses_the_batch_by_its_position)
{
    xcopy_memcpy3d_params boxes[3] = {*xcopy_memcpy3d_params(FLAT(8)),
                                      *xcopy_memcpy3d_params(FLAT(0)),
                                      *xcopy_memcpy3d_params(FLAT(8), .flags = 4)};
    refused(xcopy_memcpy3d_batch(ctx, boxes, 3, NULL), INVALID, "entry 2: flags has bits 0x4");
    boxes[1].size -= 8;
    refused(xcopy_memcpy3d_batch(ctx, boxes, 3, NULL), INVALID, "entry 1: params.size");
}

TEST(older_and_newer_structs_work_unless_they_ask_for_more)
{
    struct {
        xcopy_memcpy3d_params known;
        uint64_t future;
    } newer[2] = {{*xcopy_memcpy3d_params(FLAT(8))},
                  {*xcopy_memcpy3d_params(.src = {source + 8}, .dst = {target + 8}, ROW(8)), 1}};
    newer[0].known.size = newer[1].known.size = sizeof *newer;
    refused(xcopy_memcpy3d_batch(ctx, &newer->known, 2, NULL), INVALID,
            "entry 1: params sets a field");
    newer[1].future = 0;
    assert_ok(xcopy_memcpy3d_batch(ctx, &newer->known, 2, NULL));
    assert_memory_equal(target, source, 16);

    xcopy_memcpy3d_params older = *xcopy_memcpy3d_params(FLAT(32), .flags = 99);
    older.size = offsetof(xcopy_memcpy3d_params, flags);
    assert_ok(xcopy_memcpy3d(ctx, &older, NULL));
    assert_memory_equal(target, source, 32);
    older.size = 0;
    assert_refused(xcopy_memcpy3d(ctx, &older, NULL), XCOPY_ERR_INVALID, "params.size is 0");
}

/* Adds one to the count of each byte of a side, and returns the highest count. */
static unsigned mark(uint8_t *counts, const xcopy_side *side, const xcopy_memcpy3d_params *p)
{
    unsigned most = 0;
    for (uint64_t i = 0; i < p->width * p->height * p->depth; i++) {
        const uint64_t row = i / p->width;
        uint8_t *count = &counts[side->offset + row / p->height * side->slice_pitch +
                                 row % p->height * side->row_pitch + i % p->width];
        most = ++*count > most ? *count : most;
    }
    return most;
}

static bool overlaps(const xcopy_memcpy3d_params *p)
{
    uint8_t written[1024] = {0}, read[1024] = {0};
    bool found = mark(written, &p->dst, p) > 1;
    mark(read, &p->src, p);
    for (size_t i = 0; i < sizeof read; i++)
        found |= read[i] && written[i];
    return found;
}

static xcopy_side random_side(uint64_t *seed, uint64_t width)
{
    return (xcopy_side){target, .offset = test_random(seed) % 64,
                        .row_pitch = width + test_random(seed) % 24,
                        .slice_pitch = width + test_random(seed) % 90};
}

TEST(overlap_is_refused_exactly_when_a_byte_is_shared)
{
    uint64_t seed = 7, refusals = 0;
    const uint64_t rounds = 60000;
    for (uint64_t i = 0; i < rounds; i++) {
        xcopy_memcpy3d_params p = {sizeof p, .width = 1 + test_random(&seed) % 4};
        p.height = 1 + test_random(&seed) % 5;
        p.depth = 1 + test_random(&seed) % 5;
        p.src = random_side(&seed, p.width);
        p.dst = random_side(&seed, p.width);
        if (i % 3 < 2)
            p.dst.slice_pitch = p.src.slice_pitch;
        if (i % 3 < 1)
            p.dst.row_pitch = p.src.row_pitch;
        const bool shared = overlaps(&p);
        assert_int_equal(xcopy_memcpy3d(ctx, &p, NULL), shared ? XCOPY_ERR_OVERLAP : XCOPY_OK);
        refusals += shared;
    }
    assert_in_range(refusals, rounds / 5, rounds * 4 / 5);
}

/* Only a request with runs of exactly 64 bytes finds a backend. */
TEST(rules_see_the_true_run_length)
{
    xcopy_context *strict;
    assert_ok(
        xcopy_open(xcopy_open_params(.config_text = "[backend cpu]\npath = libxcopy-cpu.so\n"
                                                    "[rule exact]\nop = memcpy3d\nmin_run = 64\n"
                                                    "max_run = 64\nbackends = cpu\n"),
                   &strict));
    const struct {
        uint64_t width, height, depth, row_pitch, slice_pitch;
        xcopy_status status;
    } boxes[] = {
        {4, 4, 4, 4, 16, XCOPY_OK},           {8, 8, 3, 8, 100, XCOPY_OK},
        {16, 1, 4, 999, 16, XCOPY_OK},        {16, 2, 4, 100, 16, XCOPY_OK},
        {4, 4, 4, 5, 20, XCOPY_ERR_NO_ROUTE}, {64, 2, 1, 64, 0, XCOPY_ERR_NO_ROUTE},
    };
    for (size_t i = 0; i < sizeof boxes / sizeof *boxes; i++) {
        xcopy_memcpy3d_params p = {sizeof p, .width = boxes[i].width, .height = boxes[i].height,
                                   .depth = boxes[i].depth};
        p.src = p.dst = (xcopy_side){source, .row_pitch = boxes[i].row_pitch,
                                     .slice_pitch = boxes[i].slice_pitch};
        p.dst.ptr = target;
        assert_int_equal(xcopy_memcpy3d(strict, &p, NULL), boxes[i].status);
    }
    xcopy_close(strict);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(an_empty_request_succeeds_with_no_memory),
        CASE(memory_is_named_exactly_once),
        CASE(a_pitch_below_the_width_gives_both_numbers),
        CASE(sizes_that_overflow_are_refused),
        CASE(a_buffer_is_checked_to_the_byte),
        CASE(arrays_take_whole_elements_within_their_bounds),
        CASE(one_bad_box_refuses_the_batch_by_its_position),
        CASE(older_and_newer_structs_work_unless_they_ask_for_more),
        CASE(overlap_is_refused_exactly_when_a_byte_is_shared),
        CASE(rules_see_the_true_run_length),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
