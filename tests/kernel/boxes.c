/* memcpy3D on the emulator. */
#include "kernel/rig.h"

static uint8_t *side_byte(const xcopy_box_side *side, uint64_t x, uint64_t y, uint64_t z)
{
    if (!side->array)
        return side->ptr + x + y * side->row_pitch + z * side->slice_pitch;
    return memory_array_byte((const test_array *)side->array, side->x + x, side->y + y,
                             side->z + z);
}

static void box_expect(const xcopy_box *box)
{
    for (uint64_t z = 0; z < box->depth; z++)
        for (uint64_t y = 0; y < box->height; y++)
            for (uint64_t x = 0; x < box->width; x++)
                memory_expect_copy(side_byte(&box->dst, x, y, z), side_byte(&box->src, x, y, z));
}

/* Memory that starts at the box's first byte and ends at its last. */
static xcopy_box_side side_linear(const xcopy_box *box, uint64_t offset, uint64_t row_pitch,
                                  uint64_t slice_pitch)
{
    const uint64_t bytes =
        (box->depth - 1) * slice_pitch + (box->height - 1) * row_pitch + box->width;
    return (xcopy_box_side){memory_create(bytes, offset), row_pitch, slice_pitch};
}

static xcopy_box box_rows(uint64_t width, uint64_t height, const uint64_t offsets[2],
                          const uint64_t pitches[2])
{
    xcopy_box box = {.width = width, .height = height, .depth = 1};
    box.src = side_linear(&box, offsets[0], pitches[0], pitches[0] * height);
    box.dst = side_linear(&box, offsets[1], pitches[1], pitches[1] * height);
    box_expect(&box);
    return box;
}

static xcopy_box_side side_random_linear(const xcopy_box *box, uint64_t unit)
{
    const uint64_t offset = rig_random(256 / unit) * unit;
    if (rig_random(3) == 0)
        return side_linear(box, offset, box->width, box->width * box->height);
    const uint64_t inner = box->width + rig_random(20) * unit, gap = rig_random(20) * unit;
    if (rig_random(4) == 0)
        return side_linear(box, offset, inner * box->depth + gap, inner);
    return side_linear(box, offset, inner, inner * box->height + gap);
}

static xcopy_box_side side_random_array(const xcopy_box *box, uint32_t unit)
{
    const bool tall = box->height > 1 || rig_random(2), deep = box->depth > 1 || rig_random(2);
    const bool layered = deep && (!tall || rig_random(2));
    const uint32_t x = (uint32_t)rig_random(20), level = (uint32_t)rig_random(3);
    const uint32_t y = tall ? (uint32_t)rig_random(3) : 0, z = deep ? (uint32_t)rig_random(2) : 0;
    const uint32_t extents[3] = {x + (uint32_t)(box->width / unit + rig_random(2) * rig_random(20)),
                                 y + (uint32_t)box->height, z + (uint32_t)box->depth};
    const test_array *array =
        memory_create_array(1U + tall + (deep && !layered), layered, unit, level, extents);
    return (xcopy_box_side){.array = &array->view, .level = level, .x = x * unit, .y = y, .z = z};
}

static void box_place_randomly(xcopy_box *box, const xcopy_request *request, uint32_t unit)
{
    box->src = request->src.kind == XCOPY_KIND_ARRAY ? side_random_array(box, unit)
                                                     : side_random_linear(box, unit);
    box->dst = request->dst.kind == XCOPY_KIND_ARRAY ? side_random_array(box, unit)
                                                     : side_random_linear(box, unit);
}

static xcopy_request request_make(xcopy_kind src, xcopy_kind dst, const xcopy_box *boxes,
                                  size_t count)
{
    return (xcopy_request){.op = XCOPY_OP_MEMCPY3D,
                           .src = rig_place(src),
                           .dst = rig_place(dst),
                           .memcpy3d = {boxes, count}};
}

static void random_batch(xcopy_kind src, xcopy_kind dst, size_t count, const uint64_t most[3])
{
    static xcopy_box boxes[1000], others[1000];
    require(count <= sizeof boxes / sizeof *boxes);
    const xcopy_request request = request_make(src, dst, boxes, count);
    const rig_mode mode = (rig_mode)rig_random(RIG_MODES);
    rig.max_sms = rig_random(3) ? 0 : 1 + (uint32_t)rig_random(3);
    for (size_t i = 0; i < count; i++) {
        const uint32_t unit = 1U << rig_random(5);
        boxes[i] = others[i] = (xcopy_box){.width = (1 + rig_random(most[0] / unit + 1)) * unit,
                                           .height = 1 + rig_random(most[1]),
                                           .depth = 1 + rig_random(most[2])};
        box_place_randomly(&boxes[i], &request, unit);
        if (mode == RIG_REBASED)
            box_place_randomly(&others[i], &request, unit);
        box_expect(&boxes[i]);
    }
    rig_submit(mode, request, request_make(src, dst, others, count));
    rig_finish();
}

static xcopy_kind random_kind(void)
{
    return rig_random(4) ? rig_linear_place().kind : XCOPY_KIND_ARRAY;
}

static void test_every_pair_of_offsets(void **state)
{
    (void)state;
    static const uint64_t widths[] = {1, 15, 16, 17, 31, 128};
    for (size_t i = 0; i < sizeof widths / sizeof *widths * 256; i++) {
        rig_reset(i);
        const uint64_t width = widths[i / 256];
        const xcopy_box box = box_rows(width, 3, (uint64_t[]){i % 16, i / 16 % 16},
                                       (uint64_t[]){width + 37, width + 16});
        const xcopy_request request = request_make(XCOPY_KIND_DEVICE, XCOPY_KIND_DEVICE, &box, 1);
        assert_ok(rig_run(&request));
        rig_finish();
    }
}

static void test_random_boxes(void **state)
{
    (void)state;
    static const uint64_t shapes[][3] = {{12, 90, 1}, {40, 12, 5}, {600, 5, 2}, {3000, 1, 1}};
    for (uint64_t seed = 0; seed < 2000; seed++) {
        rig_reset(seed);
        const xcopy_kind src = random_kind(), dst = random_kind();
        random_batch(src, dst, seed % 5 ? 1 : 2 + rig_random(6), shapes[seed % 4]);
    }
}

/* More boxes than the parameters hold, and then more than a piece of scratch does. */
static void test_long_batches(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 24; seed++) {
        rig_reset(seed);
        const xcopy_kind src = random_kind(), dst = random_kind();
        random_batch(src, dst, seed % 4 ? 20 + seed * 2 : 900, (uint64_t[]){20, 2, 2});
    }
}

static void test_boxes_too_large_for_one_launch(void **state)
{
    (void)state;
    static const uint64_t shapes[][3] = {{50000, 2, 1}, {4, 30000, 1}, {6, 3, 4000}};
    uint32_t most_launches = 0;
    for (uint64_t seed = 0; seed < 24; seed++) {
        rig_reset(seed);
        const xcopy_kind src = random_kind(), dst = random_kind();
        random_batch(src, dst, 1 + seed % 2, shapes[seed % 3]);
        most_launches = rig.launch_count > most_launches ? rig.launch_count : most_launches;
    }
    require(most_launches > 2);
}

/* Returns the accesses that one box of rows takes. */
static memory_counts rows_count(xcopy_kind src, xcopy_kind dst, uint64_t width,
                                const uint64_t offsets[2], const uint64_t pitches[2])
{
    rig_reset(0);
    const xcopy_box box = box_rows(width, 64, offsets, pitches);
    const xcopy_request request = request_make(src, dst, &box, 1);
    assert_ok(rig_run(&request));
    const memory_counts counts = memory_accesses;
    rig_finish();
    return counts;
}

static void test_misaligned_rows_move_in_words(void **state)
{
    (void)state;
    const memory_counts counts = rows_count(XCOPY_KIND_DEVICE, XCOPY_KIND_DEVICE, 1000,
                                            (uint64_t[]){1, 6}, (uint64_t[]){1031, 1003});
    require(counts.stores[16] >= 64 * (1000ULL / 16 - 1));
    require(counts.loads[1] <= 4 * 16ULL);
}

static void test_narrow_rows_cross_pcie_a_line_for_each_warp(void **state)
{
    (void)state;
    const uint64_t offsets[] = {0, 0};
    assert_int_equal(
        rows_count(XCOPY_KIND_DEVICE, XCOPY_KIND_PINNED, 1, offsets, (uint64_t[]){3, 1}).stores[4],
        64 / 4);
    assert_int_equal(
        rows_count(XCOPY_KIND_PINNED, XCOPY_KIND_DEVICE, 1, offsets, (uint64_t[]){1, 3}).loads[4],
        64 / 4);
}

static void test_planned_batch_is_one_launch(void **state)
{
    (void)state;
    static xcopy_box boxes[208];
    rig_reset(0);
    for (size_t i = 0; i < 208; i++)
        boxes[i] = box_rows(i % 2 ? 24 : 256, 3, (uint64_t[]){8, 0}, (uint64_t[]){512, 256});
    const xcopy_request request = request_make(XCOPY_KIND_DEVICE, XCOPY_KIND_DEVICE, boxes, 208);
    rig_submit(RIG_PLANNED, request, request);
    require(rig.launch_count == 1 && rig.scratch_bytes == 0);
    rig_finish();
}

static void test_the_pcie_cap_spares_device_copies(void **state)
{
    (void)state;
    for (int pinned = 0; pinned < 2; pinned++) {
        rig_reset(0);
        rig.max_sms_pcie = 2;
        const xcopy_box box = box_rows(4096, 30, (uint64_t[]){0, 0}, (uint64_t[]){4112, 4096});
        const xcopy_request request = request_make(
            XCOPY_KIND_DEVICE, pinned ? XCOPY_KIND_PINNED : XCOPY_KIND_DEVICE, &box, 1);
        assert_ok(rig_run(&request));
        require((rig.most_blocks <= 2) == pinned);
        rig_finish();
    }
}

static void test_declines_what_kernels_cannot_reach(void **state)
{
    (void)state;
    const xcopy_array_view no_surface = {0};
    const xcopy_box box = {.dst.array = &no_surface};
    xcopy_request request = request_make(XCOPY_KIND_HOST, XCOPY_KIND_DEVICE, &box, 1);
    assert_string_equal(rig_supports(&request), "kernels cannot reach the source");
    request = request_make(XCOPY_KIND_DEVICE, XCOPY_KIND_ARRAY, &box, 1);
    assert_string_equal(rig_supports(&request), "an array has no surface access");
    request.dst.reach = XCOPY_REACH_COPY;
    assert_string_equal(rig_supports(&request), "kernels cannot reach the destination");
}

int boxes_test(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_pair_of_offsets),
        cmocka_unit_test(test_random_boxes),
        cmocka_unit_test(test_long_batches),
        cmocka_unit_test(test_boxes_too_large_for_one_launch),
        cmocka_unit_test(test_misaligned_rows_move_in_words),
        cmocka_unit_test(test_narrow_rows_cross_pcie_a_line_for_each_warp),
        cmocka_unit_test(test_planned_batch_is_one_launch),
        cmocka_unit_test(test_the_pcie_cap_spares_device_copies),
        cmocka_unit_test(test_declines_what_kernels_cannot_reach),
    };
    return cmocka_run_group_tests_name("boxes", tests, NULL, NULL);
}
