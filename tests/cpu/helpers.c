/* What backends share on the host: runs, live counts, tiles and splitting. */
#include <string.h>

#include "common/runs.h"
#include "common/split.h"
#include "common/tile.h"
#include "support/support.h"

#define LIST(values) ((xcopy_list_view){values, sizeof *(values)})
#define LENGTH(array) (sizeof(array) / sizeof *(array))

static void expect_run(xc_runs *runs, uint64_t src, uint64_t dst, uint64_t entries)
{
    xc_run run;
    require(xc_runs_next(runs, &run));
    assert_int_equal(run.src, src * runs->work->src.stride);
    assert_int_equal(run.dst, dst * runs->work->dst.stride);
    assert_int_equal(run.entries, entries);
}

static void expect_end(xc_runs *runs, uint64_t fault)
{
    xc_run run;
    assert_false(xc_runs_next(runs, &run));
    assert_int_equal(runs->fault, fault);
}

static void neighbours_merge_on_both_sides_only(void **state)
{
    (void)state;
    const int32_t src[] = {4, 5, 6, 7, -1, 8, 9};
    const int64_t dst[] = {0, 1, 2, 9, 1000, 3, 4};
    const xcopy_dma_work work = {{NULL, 16, 10, LIST(src)}, {NULL, 16, 10, LIST(dst)}, 16, 7, 1};
    xc_runs runs = xc_runs_all(&work);
    expect_run(&runs, 4, 0, 3);
    expect_run(&runs, 7, 9, 1);
    expect_run(&runs, 8, 3, 2);
    expect_end(&runs, 0);
}

static void elements_with_gaps_merge_only_when_asked(void **state)
{
    (void)state;
    const xcopy_dma_work work = {{NULL, 16, 5}, {NULL, 24, 5}, 16, 5, 1};
    xc_runs runs = xc_runs_all(&work);
    expect_run(&runs, 0, 0, 1);
    runs.longest = 3;
    expect_run(&runs, 1, 1, 3);
    expect_run(&runs, 4, 4, 1);
    expect_end(&runs, 0);
}

static void a_run_stops_at_the_end_of_its_array(void **state)
{
    (void)state;
    const int32_t rising[] = {8, 9, 10, -2, 0};
    xcopy_dma_work work = {{NULL, 4, 10, LIST(rising)}, {NULL, 4, 10}, 4, 5, 1};
    xc_runs runs = xc_runs_all(&work);
    expect_run(&runs, 8, 0, 2);
    expect_run(&runs, 0, 4, 1);
    expect_end(&runs, XCOPY_FAULT_WORD(XCOPY_FAULT_SRC_INDEX, 2));

    work = (xcopy_dma_work){work.dst, work.src, 4, 5, 1};
    runs = xc_runs_range(&work, 3, 4);
    expect_end(&runs, XCOPY_FAULT_WORD(XCOPY_FAULT_DST_INDEX, 3));
}

static void a_live_count_is_clamped_and_reported(void **state)
{
    (void)state;
    const int64_t cases[][3] = {{0, 0, 0}, {5, 5, 0}, {6, 5, 1}, {-1, 0, 1}, {INT64_MIN, 0, 1}};
    for (size_t i = 0; i < LENGTH(cases); i++) {
        uint64_t fault = 0;
        assert_int_equal(xc_live_count(&LIST(cases[i]), 5, &fault), cases[i][1]);
        assert_int_equal(fault, cases[i][2] ? XCOPY_FAULT_WORD(XCOPY_FAULT_LIVE_COUNT, 0) : 0);
    }
}

static void a_tile_is_clipped_skipped_or_reported(void **state)
{
    (void)state;
    static uint8_t pixels[5 * 40], tiles[4 * 100];
    const xcopy_plane_view image = {pixels, 40, .width = 10, .height = 5};
    const int32_t origins[] = {-2, 16, 1, 0, 1, 0, 0, 0}, images[] = {0, -1, 0, 1};
    const xcopy_tile_work work = {
        .images = &image,
        .image_count = 1,
        .tiles = tiles,
        .row_pitch = 20,
        .tile_stride = 100,
        .tile_width = 4,
        .tile_height = 3,
        .pixel_size = 3,
        .count = 4,
        .origins = LIST(origins),
        .image_index = LIST(images),
        .mask_x = 1,
        .mask_y = 1,
        .shift_x = 1,
        .shift_y = 1,
        .yx = true,
    };
    xc_tile tile;
    xcopy_box box;
    uint64_t fault = 0;
    require(xc_tile_locate(&work, 0, &tile, &fault) && xc_tile_interior(&work, &tile, &box));
    assert_false(xc_tile_is_inside(&tile));
    assert_ptr_equal(box.src.ptr, pixels + 24);
    assert_ptr_equal(box.dst.ptr, tiles + 20);
    require(box.width == 6 && box.height == 2 && box.depth == 1);

    require(!xc_tile_locate(&work, 1, &tile, &fault) && fault == 0);
    assert_false(xc_tile_locate(&work, 2, &tile, &fault));
    assert_int_equal(fault, XCOPY_FAULT_WORD(XCOPY_FAULT_ORIGIN, 2));
    fault = 0;
    assert_false(xc_tile_locate(&work, 3, &tile, &fault));
    assert_int_equal(fault, XCOPY_FAULT_WORD(XCOPY_FAULT_IMAGE_INDEX, 3));
}

static void check_spans(int64_t origin, uint32_t length, uint32_t extent, xcopy_padding padding)
{
    static uint8_t memory[64];
    const xcopy_plane_view image = {memory, .width = extent, .height = 1};
    const int64_t origins[] = {origin, 0};
    const xcopy_tile_work work = {
        .images = &image,
        .image_count = 1,
        .tiles = memory,
        .tile_width = length,
        .tile_height = 1,
        .origins = LIST(origins),
        .padding = padding,
    };
    xc_tile tile;
    uint64_t fault = 0;
    require(xc_tile_locate(&work, 0, &tile, &fault));
    for (uint32_t at = 0; at < length;) {
        const xc_span span = xc_tile_span(&tile.x, padding, at);
        require(span.count >= 1 && span.count <= length - at);
        if (tile.x.inside && at == tile.x.before)
            require(span.from == tile.x.first && span.count == tile.x.inside && span.step == 1);
        for (int64_t i = 0; i < span.count; i++, at++)
            require(span.from + i * span.step == xcopy_border_pixel(origin + at, extent, padding));
    }
}

static void spans_read_what_the_border_rule_says(void **state)
{
    (void)state;
    for (xcopy_padding padding = XCOPY_PAD_CONSTANT; padding <= XCOPY_PAD_WRAP; padding++) {
        for (uint32_t extent = 1; extent <= 6; extent++) {
            for (uint32_t length = 1; length <= 30; length++) {
                for (int64_t origin = -45; origin <= 25; origin++)
                    check_spans(origin, length, extent, padding);
                check_spans(INT64_MIN, length, extent, padding);
                check_spans(INT64_MAX - length, length, extent, padding);
            }
        }
    }
}

static void mark(uint8_t *first, uint64_t row_pitch, uint64_t slice_pitch, const xc_part *size)
{
    for (uint64_t z = 0; z < size->depth; z++)
        for (uint64_t y = 0; y < size->height; y++)
            for (uint64_t x = 0; x < size->width; x++)
                first[z * slice_pitch + y * row_pitch + x]++;
}

/* Two walkers take turns, as threads do. */
static void mark_chunks(const xcopy_memcpy3d_work *work, uint64_t limit, uint64_t *seed)
{
    xc_chunks walkers[2] = {xc_chunks_start(work, limit), xc_chunks_start(work, limit)};
    const uint64_t count = xc_chunks_count(walkers[0]);
    for (uint64_t i = 0; i < count; i++) {
        xcopy_box part;
        const xcopy_memcpy3d_work chunk = xc_chunks_at(&walkers[test_random(seed) % 2], i, &part);
        uint64_t end = 0;
        for (const xcopy_box *box = chunk.boxes; box < chunk.boxes + chunk.count; box++) {
            end = xc_round_up(end, XC_SPLIT_GRAIN) + box->width * box->height * box->depth;
            mark(box->dst.ptr, box->dst.row_pitch, box->dst.slice_pitch,
                 &(xc_part){.width = box->width, .height = box->height, .depth = box->depth});
        }
        require(end > 0 && end <= xc_max(limit, XC_SPLIT_GRAIN));
    }
}

static void chunks_cover_a_batch_once_within_their_limit(void **state)
{
    (void)state;
    enum {
        BOXES = 6,
        WIDTH = 300,
        HEIGHT = 7,
        DEPTH = 4
    };
    static uint8_t marks[BOXES * WIDTH * HEIGHT * DEPTH];
    uint64_t seed = 1;
    for (int round = 0; round < 2000; round++) {
        xcopy_box boxes[BOXES];
        uint64_t bytes = 0;
        for (xcopy_box *box = boxes; box < boxes + BOXES; box++) {
            box->width = 1 + test_random(&seed) % WIDTH;
            box->height = 1 + test_random(&seed) % HEIGHT;
            box->depth = 1 + test_random(&seed) % DEPTH;
            box->src = box->dst =
                (xcopy_box_side){marks + bytes, box->width, box->width * box->height};
            bytes += box->width * box->height * box->depth;
        }
        memset(marks, 0, sizeof marks);
        mark_chunks(&(xcopy_memcpy3d_work){boxes, BOXES}, test_random(&seed) % (64u << round % 9),
                    &seed);
        for (uint64_t i = 0; i < sizeof marks; i++)
            require(marks[i] == (i < bytes));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(neighbours_merge_on_both_sides_only),
        cmocka_unit_test(elements_with_gaps_merge_only_when_asked),
        cmocka_unit_test(a_run_stops_at_the_end_of_its_array),
        cmocka_unit_test(a_live_count_is_clamped_and_reported),
        cmocka_unit_test(a_tile_is_clipped_skipped_or_reported),
        cmocka_unit_test(spans_read_what_the_border_rule_says),
        cmocka_unit_test(chunks_cover_a_batch_once_within_their_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
