/* Plans: what they keep, and which new bases they take. */
#include "fixture.h"

static xcopy_plan *plan_flat(const void *dst, const void *src, uint64_t bytes)
{
    xcopy_plan *plan = NULL;
    assert_ok(xcopy_plan_memcpy3d(ctx,
                                  xcopy_memcpy3d_params(.src = {src}, .dst = {dst, .x = 4},
                                                        .width = bytes, .height = 1, .depth = 1),
                                  1, NULL, &plan));
    return plan;
}

#define RUN(plan, count, ...)                                                                      \
    xcopy_plan_run_rebased(plan, (xcopy_rebase[]){__VA_ARGS__}, count, NULL)

TEST(planning_moves_nothing_and_names_the_backend)
{
    xcopy_plan *plan = plan_flat(target, source, 64), *empty = plan_flat(target, source, 0);
    assert_ok(xcopy_plan_run(empty, NULL));
    require(target_untouched());
    assert_string_equal(xcopy_plan_backend(plan, 0), "cpu");
    assert_null(xcopy_plan_backend(plan, 1));
    assert_null(xcopy_plan_backend(empty, 0));
    assert_ok(xcopy_plan_release(empty, NULL));
    assert_ok(xcopy_plan_release(plan, NULL));
    assert_ok(xcopy_plan_release(NULL, NULL));
}

TEST(a_refused_plan_is_not_made)
{
    xcopy_plan *plan = NULL;
    refused(xcopy_plan_dma(ctx, xcopy_dma_params(.count = 1), NULL, &plan), INVALID,
            "element_size");
    refused(xcopy_plan_dma(ctx, xcopy_dma_params(.count = 0), NULL, NULL), INVALID, "plan is NULL");
    refused(xcopy_plan_run(NULL, NULL), INVALID, "plan is NULL");
    assert_null(plan);
}

TEST(new_bases_are_checked_like_the_old)
{
    xcopy_plan *plan = plan_flat(target, source, 64);
    refused(RUN(plan, 1, {target, .buffer = wrap(target, 67)}), RANGE, "bases[0]: reaches byte 68");
    refused(RUN(plan, 1, {source, target}), OVERLAP, "overlap");
    refused(RUN(plan, 1, {source}), INVALID, "no memory");
    refused(RUN(plan, 2, {source, source + 1}, {target + 4, target}), INVALID, "bases[1]: from");
    refused(RUN(plan, 2, {source, source + 1}, {source, source + 2}), INVALID, "repeated");
    refused(xcopy_plan_run_rebased(plan, NULL, 1, NULL), INVALID, "bases is NULL");
    assert_ok(xcopy_plan_release(plan, NULL));
}

TEST(a_run_swaps_its_bases_and_leaves_the_plan_alone)
{
    xcopy_plan *plan = plan_flat(target, source, 64);
    assert_ok(RUN(plan, 2, {source, target}, {target, source + 1000}));
    assert_memory_equal(source + 1004, target, 64);
    require(target_untouched());
    assert_ok(xcopy_plan_run(plan, NULL));
    assert_memory_equal(target + 4, source, 64);
    assert_ok(xcopy_plan_release(plan, NULL));
}

TEST(a_plan_keeps_its_own_lists_and_knows_its_idle_layers)
{
    int32_t index[] = {2, 0};
    xcopy_layer layers[] = {{source + 512}, {source}};
    xcopy_plan *plan = NULL;
    assert_ok(xcopy_plan_dma(
        ctx,
        xcopy_dma_params(.src = {.layers = layers, .layer_count = 2, .element_size = 8, .count = 4},
                         .dst = {target, .element_size = 8, .count = 4}, .src_layer = 1,
                         .src_index = {index}, .count = 2),
        NULL, &plan));
    memset(index, 0x7f, sizeof index);
    memset(layers, 0, sizeof layers);
    assert_ok(RUN(plan, 2, {source + 512, source}, {source, source + 100}));
    assert_memory_equal(target, source + 116, 8);
    assert_memory_equal(target + 8, source + 100, 8);
    assert_ok(xcopy_plan_release(plan, NULL));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(planning_moves_nothing_and_names_the_backend),
        CASE(a_refused_plan_is_not_made),
        CASE(new_bases_are_checked_like_the_old),
        CASE(a_run_swaps_its_bases_and_leaves_the_plan_alone),
        CASE(a_plan_keeps_its_own_lists_and_knows_its_idle_layers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
