/* What DMA between buffer arrays refuses. */
#include <stdio.h>

#include "fixture.h"

#define DMA(...) xcopy_dma(ctx, xcopy_dma_params(__VA_ARGS__), NULL)
#define ARRAY(memory, ...)                                                                         \
    {                                                                                              \
        memory, .element_size = 16, .count = 200, __VA_ARGS__                                      \
    }
#define SIDES .src = ARRAY(source), .dst = ARRAY(target)

TEST(an_empty_request_succeeds)
{
    assert_ok(DMA(.count = 0));
    assert_ok(DMA(SIDES, .count = 5, .live_count = {(int32_t[]){0}}));
    require(target_untouched());
}

TEST(malformed_arrays_are_refused_by_field)
{
    const xcopy_layer layers[2] = {{source}, {.buffer = wrap(source, 100)}};
#define FROM(...) DMA(.src = __VA_ARGS__, .dst = ARRAY(target), .count = 1)
    refused(FROM({source, .count = 1}), INVALID, "src: element_size is 0");
    refused(FROM({source, .element_size = 16}), INVALID, "src: count is 0");
    refused(FROM(ARRAY(source, .stride = 15)), INVALID, "stride 15 is below the element_size 16");
    refused(FROM(ARRAY(source, .stride = UINT64_MAX)), RANGE, "overflow");
    refused(FROM(ARRAY(source, .stride = 1ull << 58)), RANGE, "overflow");
    refused(FROM(ARRAY(source, .layer_count = XCOPY_MAX_LAYERS + 1)), RANGE, "limit of 1024");
    refused(FROM(ARRAY(source, .layers = layers)), INVALID, "with layers");
    refused(DMA(.src = ARRAY(source), .dst = ARRAY(target, .stride = 1), .count = 1), INVALID,
            "dst: stride");
    refused(DMA(.src = ARRAY(NULL, .layers = layers, .layer_count = 2),
                .dst = ARRAY(target, .layer_count = 2), .count = 1),
            RANGE, "src, layer 1: reaches byte 3200 of a buffer of 100");
    refused(DMA(.src = ARRAY(source, .layer_count = 2),
                .dst = ARRAY(target, .layer_count = 2, .layer_stride = 32), .count = 1),
            OVERLAP, "layer_stride 32");
}

TEST(ranges_lie_within_both_sides)
{
    refused(DMA(SIDES, .count = 1, .src_offset = 8, .length = 9), RANGE, "length 9 from 8 on");
    refused(DMA(SIDES, .count = 1, .dst_offset = 8), INVALID, "src has 16 where dst has 8");
    refused(DMA(SIDES, .count = 1, .dst_layer = 1), RANGE, "layer_count 0 from 1 on");
    refused(DMA(SIDES, .count = 201), RANGE, "with no src_index there are only 200");
    refused(DMA(SIDES, .count = XCOPY_MAX_ENTRIES + UINT64_C(1)), RANGE, "limit");
    refused(DMA(SIDES, .count = 2, .live_count = {(int32_t[]){3}}), RANGE, "live_count is 3");
    refused(DMA(SIDES, .count = 2, .live_count = {(int32_t[]){-1}}), RANGE, "live_count is -1");
}

/* Threads screen long lists in parts, and the entries after the last whole block go one by one. */
TEST(a_bad_index_is_found_anywhere_in_a_long_list)
{
    enum {
        COUNT = 100003
    };
    static int64_t wide[COUNT];
    static int32_t narrow[COUNT];
    static const uint32_t places[] = {0, 63, 64, 8191, 8192, 77777, 99967, 99968, COUNT - 1};
#define LONG_DMA                                                                                   \
    DMA(SIDES, .count = COUNT, .src_index = {wide, XCOPY_LIST_INT64}, .dst_index = {narrow})
    for (size_t i = 0; i < sizeof places / sizeof *places; i++) {
        const uint32_t at = places[i];
        char words[64];
        wide[at] = i % 2 ? 1LL << 32 : -2;
        snprintf(words, sizeof words, "entry %u: src_index is", at);
        refused(LONG_DMA, RANGE, words);
        wide[at] = 0;
        narrow[at] = i % 2 ? 200 : INT32_MIN;
        snprintf(words, sizeof words, "entry %u: dst_index is", at);
        refused(LONG_DMA, RANGE, words);
        narrow[at] = 0;
    }
    wide[5] = 1LL << 32;
    narrow[5] = -1;
    assert_ok(LONG_DMA);
}

TEST(lists_are_aligned_and_readable)
{
    refused(DMA(SIDES, .count = 1, .src_index = {source + 4, XCOPY_LIST_INT64}), INVALID,
            "not aligned");
    refused(DMA(SIDES, .count = 1, .dst_index = {source, XCOPY_LIST_DEVICE}), INVALID,
            "dst_index: a GPU cannot read pageable memory");
    refused(DMA(SIDES, .count = 1, .src_index = {source, 4}), INVALID, "src_index: flags");
}

/* Lists are screened in blocks, so the bad value visits every position. */
TEST(a_bad_host_index_is_named_wherever_it_is)
{
    const int64_t bad[] = {200, -2, INT32_MAX, INT32_MIN, INT64_MAX, INT64_MIN, 1ll << 32};
    for (size_t at = 0; at < 150; at++) {
        int32_t narrow[150] = {199, -1};
        int64_t wide[150] = {199, -1};
        char words[32];
        snprintf(words, sizeof words, "entry %zu: src_index", at);
        wide[at] = bad[at % 7];
        narrow[at] = (int32_t)bad[at % 4];
        refused(DMA(SIDES, .count = 150, .src_index = {narrow}), RANGE, words);
        refused(DMA(SIDES, .count = 150, .src_index = {wide, XCOPY_LIST_INT64}), RANGE, words);
    }
}

TEST(a_skipped_or_dead_entry_may_hold_anything)
{
    const int32_t from[] = {-1, 3, 999}, to[] = {999, 0, 999}, live = 2;
    assert_ok(
        DMA(SIDES, .count = 3, .src_index = {from}, .dst_index = {to}, .live_count = {&live}));
    assert_memory_equal(target, source + 48, 16);
}

TEST(no_element_is_both_read_and_written)
{
    const int32_t from[] = {1, 2, 7}, clash[] = {5, 1, -1}, apart[] = {5, 7, -1};
#define WITHIN(elements, to, ...)                                                                  \
    DMA(.src = {target, .element_size = 2, .count = (elements)},                                   \
        .dst = {target, .element_size = 2, .count = (elements)}, .count = 3, .src_index = {from},  \
        .dst_index = {to}, __VA_ARGS__)
    refused(WITHIN(8, clash), OVERLAP, "entry 1: dst element 1");
    refused(WITHIN(30000, clash), OVERLAP, "entry 1: dst element 1");
    assert_ok(WITHIN(8, apart));
    assert_ok(WITHIN(30000, apart));
    assert_ok(WITHIN(8, clash, .src_offset = 1, .length = 1));

    refused(DMA(.src = ARRAY(target), .dst = ARRAY(target + 24), .count = 2), OVERLAP, "entry 0");
    refused(DMA(.src = ARRAY(target + 24), .dst = ARRAY(target), .count = 2), OVERLAP, "entry 1");
    assert_ok(DMA(.src = ARRAY(target), .dst = ARRAY(target + 32), .count = 2));

    /* Compacting in place: with a gap, one element fits before the first that is read. */
#define COMPACT(entries)                                                                           \
    DMA(.src = ARRAY(target + 16, .stride = 19), .dst = ARRAY(target), .count = (entries))
    refused(COMPACT(2), OVERLAP, "entry 1: dst element 1 would overlap src element 0");
    assert_ok(COMPACT(1));

#define LAYERED(first)                                                                             \
    DMA(.src = ARRAY(target, .layer_count = 4), .dst = ARRAY(target, .layer_count = 4),            \
        .count = 1, .dst_layer = (first), .layer_count = 2)
    refused(LAYERED(1), OVERLAP, "entry 0");
    assert_ok(LAYERED(2));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(an_empty_request_succeeds),
        CASE(malformed_arrays_are_refused_by_field),
        CASE(ranges_lie_within_both_sides),
        CASE(a_bad_index_is_found_anywhere_in_a_long_list),
        CASE(lists_are_aligned_and_readable),
        CASE(a_bad_host_index_is_named_wherever_it_is),
        CASE(a_skipped_or_dead_entry_may_hold_anything),
        CASE(no_element_is_both_read_and_written),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
