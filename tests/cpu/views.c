/* Views on one thread against a plain loop, for every instruction set that this processor has. */
#include <string.h>

#include "base/place.h"
#include "common/host/copy.h"
#include "cpu/arena.h"
#include "cpu/pairs.h"

#define ARENA_BYTES ((size_t)4 << 20)

static uint8_t *source, *target;
static uint8_t expected[ARENA_BYTES];

static void copy(const xc_host_copier *copier, const test_view *view, uint8_t *dst, uint8_t *src)
{
    xc_pair p;
    xc_pair_init(&p, src, dst, view->width);
    for (uint32_t i = 0; i < view->rank; i++)
        xc_pair_add(&p, view->shape[i], view->src.strides[i], view->dst.strides[i]);
    xc_pair_merge(&p);
    const xcopy_layout layout = xc_pair_layout(&p);
    const xcopy_view_work work = {&(xcopy_pair){p.src, p.dst, &layout}, 1, 1, 1, 1};
    uint64_t fault = 0;
    xc_host_copy_views(copier, &work, 0, 1, &fault);
    xc_stream_fence();
    require(fault == 0);
}

/* Copies between spans that start at these offsets, and compares the target's with a margin. */
static void check(const xc_host_copier *copier, const test_view *view, size_t dst_at, size_t src_at)
{
    const size_t first = dst_at < MARGIN ? 0 : dst_at - MARGIN;
    const size_t end = xc_min(dst_at + view->dst.span + MARGIN, ARENA_BYTES);
    uint8_t *src = source + src_at + view->src.below;
    memset(target + first, GUARD, end - first);
    memset(expected + first, GUARD, end - first);
    test_view_copy(view, expected + dst_at + view->dst.below, src);
    copy(copier, view, target + dst_at + view->dst.below, src);
    if (memcmp(target + first, expected + first, end - first) != 0)
        test_fail(__FILE__, __LINE__, "%s, at %zu to %zu, cache %u", test_view_text(view), src_at,
                  dst_at, copier->cache);
}

/* Places both spans against the unmapped page before them, then against the one after. */
static void check_at_both_ends(const xc_host_copier *copier, const test_view *view)
{
    check(copier, view, 0, 0);
    check(copier, view, ARENA_BYTES - view->dst.span, ARENA_BYTES - view->src.span);
}

static void check_any(const xc_isa *isa, uint64_t seed, uint32_t count, uint64_t least)
{
    for (uint32_t i = 0; i < count; i++) {
        const test_view view = test_any_view(&seed, least + test_random(&seed) % (7 * least));
        check_at_both_ends(&(xc_host_copier){isa, i % 4}, &view);
    }
}

static void small_views(void **state)
{
    check_any(isa_of(state), 1, 1500, 64);
    check_any(isa_of(state), 2, 1000, 1024);
    check_any(isa_of(state), 5, 600, 6000);
}

static void views_of_many_tiles(void **state)
{
    check_any(isa_of(state), 3, 60, 64 << 10);
}

/* Rows of `columns` elements, packed, whose source is transposed, mirrored or one element. */
static void check_matrices(const xc_isa *isa, uint64_t width, uint64_t rows, uint64_t columns)
{
    const int64_t size = (int64_t)width, row = (int64_t)columns * size;
    const uint64_t bytes = rows * columns * width;
    const test_side sources[] = {
        {{size, (int64_t)rows * size}, 0, bytes},
        {{-size, (int64_t)rows * size}, (rows - 1) * width, bytes},
        {{row, -size}, (columns - 1) * width, bytes},
        {{-row, size}, bytes - columns * width, bytes},
        {{size, 0}, 0, rows * width},
    };
    for (size_t i = 0; i < XC_COUNT_OF(sources); i++) {
        const test_view view = {2, width, {rows, columns}, sources[i], {{row, size}, 0, bytes}};
        check_at_both_ends(&(xc_host_copier){isa}, &view);
    }
}

static void every_count_of_channels(void **state)
{
    for (uint64_t width = 1; width <= 17; width++) {
        for (uint64_t channels = 2; channels <= 1 + 66 / width; channels += 1 + channels / 18 * 7) {
            check_matrices(isa_of(state), width, channels, 1600 + channels);
            check_matrices(isa_of(state), width, 1600 + channels, channels);
        }
    }
}

/* Two matrices' columns, in a scattered order and with some skipped, to rows or from them. */
static void check_columns(const xc_host_copier *copier, int64_t width, int64_t height,
                          int64_t count, bool picks)
{
    enum {
        MOST = 600,
        STEP = 7, /* which divides no count */
    };
    const int64_t matrix = width * height * count, bytes = 2 * matrix;
    uint8_t *dst = target + ARENA_BYTES - bytes, *src = source + ARENA_BYTES - bytes;
    memset(dst - MARGIN, GUARD, (size_t)bytes + MARGIN);
    memset(expected, GUARD, (size_t)bytes + MARGIN);
    int64_t order[MOST];
    for (int64_t i = 0; i < count; i++) {
        order[i] = i % 11 == 3 ? -1 : i * STEP % count;
        for (int64_t y = 0; order[i] >= 0 && y < 2 * height; y++) {
            const int64_t column = (y * count + order[i]) * width;
            const int64_t row = y / height * matrix + (i * height + y % height) * width;
            memcpy(expected + MARGIN + (picks ? row : column), src + (picks ? column : row),
                   (size_t)width);
        }
    }
    const xcopy_axis axes[] = {
        {(uint64_t)height, picks ? count * width : width, picks ? width : count * width},
        {2, matrix, matrix}};
    const xcopy_paging columns = {.stride = width}, rows = {.stride = height * width};
    const xcopy_layout layout = {(uint64_t)width, axes, 2, picks ? columns : rows,
                                 picks ? rows : columns};
    const uint64_t n = (uint64_t)count;
    xcopy_view_work work = {&(xcopy_pair){src, dst, &layout}, 1, n, n, n};
    *(picks ? &work.src_index : &work.dst_index) =
        (xcopy_list_view){order, sizeof *order, XC_PAGEABLE};
    uint64_t fault = 0;
    xc_host_copy_views(copier, &work, 0, n, &fault);
    xc_stream_fence();
    require(fault == 0);
    require(memcmp(dst - MARGIN, expected, (size_t)bytes + MARGIN) == 0);
}

static void columns_and_rows(void **state)
{
    static const int64_t sizes[][2] = {{15, 40}, {16, 16}, {17, 258}, {300, 19}, {131, 600}};
    for (int64_t width = 1; width <= 17; width++)
        for (uint32_t i = 0; i < 4 * XC_COUNT_OF(sizes); i++)
            check_columns(&(xc_host_copier){isa_of(state), i & XC_CACHE_STREAM}, width,
                          sizes[i / 4][0], sizes[i / 4][1], i % 2);
}

/* Each slice of the source has a page to itself, between unmapped ones, and ends at an edge. */
static void check_slices(const xc_isa *isa)
{
    const size_t page = page_bytes(), most = 40;
    protect_odd_pages(source, 2 * most * page, PROT_NONE);
    uint64_t seed = 4;
    for (uint32_t i = 0; i < 800; i++) {
        test_view view = test_any_view(&seed, 1 + test_random(&seed) % 500);
        if (view.rank == TEST_MAX_RANK)
            continue;
        /* The slices are the destination's fastest axis. */
        const uint64_t slices = 2 + test_random(&seed) % (i % 4 < 2 ? 4 : most - 1);
        for (uint32_t axis = 0; axis < view.rank; axis++)
            view.dst.strides[axis] *= (int64_t)slices;
        view.dst.below *= slices;
        view.dst.span *= slices;
        view.shape[view.rank] = slices;
        view.src.strides[view.rank] = 2 * (int64_t)page;
        view.dst.strides[view.rank++] = (int64_t)view.width;
        check(&(xc_host_copier){isa}, &view, 0, i % 2 ? 0 : page - view.src.span);
    }
    protect_odd_pages(source, 2 * most * page, PROT_READ | PROT_WRITE);
}

static void slices_beside_unmapped_pages(void **state)
{
    check_slices(isa_of(state));
}

static unsigned wide_shuffles;

/* It reads the whole of each load, as a register would. */
static void shuffle_plainly(const xc_rows *rows, const xc_point *list, const xc_shuffle *s)
{
    wide_shuffles += s->lane > XC_LANE;
    for (const xc_point *at = list; at < list + rows->count; at++) {
        for (size_t i = 0; i < s->store_count * s->load_count; i++) {
            uint8_t loaded[64], *dst = rows->dst + at->dst + s->stores[i / s->load_count];
            memcpy(loaded, rows->src + at->src + s->loads[i % s->load_count], s->lane);
            for (size_t x = 0; x < s->lane; x++)
                if (s->picks[i * s->lane + x] != XC_PICK_NONE)
                    dst[x] = loaded[s->picks[i * s->lane + x]];
        }
    }
}

static void wide_shuffles_are_planned_on_any_processor(void **state)
{
    (void)state;
    xc_isa isa = xc_isa_portable;
    isa.shuffle_listed = shuffle_plainly;
    isa.wide_lane = 64;
    check_any(&isa, 6, 500, 6000);
    check_slices(&isa);
    require(wide_shuffles > 500);
}

int main(void)
{
    source = map_arena(ARENA_BYTES);
    target = map_arena(ARENA_BYTES);
    test_fill_random(source, ARENA_BYTES, 1);

    const struct CMUnitTest plans[] = {
        cmocka_unit_test(wide_shuffles_are_planned_on_any_processor)};
    int failed = cmocka_run_group_tests(plans, NULL, NULL);
    for (xc_isa_level level = XC_ISA_PORTABLE; level <= XC_ISA_AVX512; level++) {
        const struct CMUnitTest tests[] = {
            cmocka_unit_test_prestate(small_views, &level),
            cmocka_unit_test_prestate(views_of_many_tiles, &level),
            cmocka_unit_test_prestate(every_count_of_channels, &level),
            cmocka_unit_test_prestate(columns_and_rows, &level),
            cmocka_unit_test_prestate(slices_beside_unmapped_pages, &level),
        };
        failed += cmocka_run_group_tests_name(isa_names[level], tests, NULL, NULL);
    }
    return failed != 0;
}
