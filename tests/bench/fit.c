/* Fitting rules to measurements that come from a model, whose best routes are known. */
#include <math.h>

#include "support/support.h"
#include "tune/fit.h"

enum {
    KERNEL,
    ENGINE,
    STAGED,
    POINTS = 400
};

typedef void model_fn(tune_point *point);

static tune_point points[POINTS];

static double uniform(uint64_t *seed)
{
    return (double)(test_random(seed) >> 11) / (double)(UINT64_C(1) << 53);
}

static void sample(model_fn *model, uint64_t seed, double noise)
{
    for (tune_point *point = points; point < points + POINTS; point++) {
        const double bytes = exp2(10 + 15 * uniform(&seed));
        const uint64_t run = (uint64_t)pow(bytes, uniform(&seed)), count = (uint64_t)bytes / run;
        *point = (tune_point){{[TUNE_RUN] = run,
                               [TUNE_BYTES] = run * count,
                               [TUNE_COUNT] = count,
                               [TUNE_SRC_RUN] = run,
                               [TUNE_DST_RUN] = run * count,
                               [TUNE_ALIGN] = (run | 128) & -(run | 128)}};
        model(point);
        for (int backend = KERNEL; backend <= STAGED; backend++)
            point->cost[backend] *= 1 + noise * (2 * uniform(&seed) - 1);
    }
}

static tune_rules fit(model_fn *model, double noise)
{
    sample(model, 1, noise);
    return tune_fit(points, POINTS);
}

/* The share of other shapes that the rules route well. */
static double held_out(model_fn *model, const tune_rules *rules)
{
    sample(model, 2, 0);
    int good = 0;
    for (const tune_point *point = points; point < points + POINTS; point++)
        good += tune_cost(point, tune_match(rules, point)) <= TUNE_GOOD * tune_best(point);
    return (double)good / POINTS;
}

static void engine_wins_from_256(tune_point *point)
{
    point->cost[KERNEL] = 20;
    point->cost[ENGINE] = point->measures[TUNE_RUN] >= 256 ? 10 : 40;
}

static void a_threshold_becomes_one_bound(void **state)
{
    (void)state;
    const tune_rules rules = fit(engine_wins_from_256, 0.03);
    const tune_rule want = {.min[TUNE_RUN] = 256, .backend = ENGINE};
    assert_int_equal(rules.count, 1);
    assert_memory_equal(&rules.rules[0], &want, sizeof want);
}

static void engine_wins_when_aligned(tune_point *point)
{
    point->cost[KERNEL] = 20;
    point->cost[ENGINE] = point->measures[TUNE_ALIGN] >= 16 ? 10 : 40;
}

static void a_bound_on_alignment_is_a_power_of_two(void **state)
{
    (void)state;
    const tune_rules rules = fit(engine_wins_when_aligned, 0.03);
    const tune_rule want = {.min[TUNE_ALIGN] = 16, .backend = ENGINE};
    assert_int_equal(rules.count, 1);
    assert_memory_equal(&rules.rules[0], &want, sizeof want);
}

static void all_alike(tune_point *point)
{
    point->cost[KERNEL] = point->cost[ENGINE] = point->cost[STAGED] = 20;
}

static void noise_and_an_outlier_buy_no_rule(void **state)
{
    (void)state;
    assert_int_equal(fit(all_alike, 0.02).count, 0);
    points[7].cost[KERNEL] *= 2;
    assert_int_equal(tune_fit(points, POINTS).count, 0);
}

static void staged_wins_where_it_serves(tune_point *point)
{
    point->cost[ENGINE] = 20;
    point->cost[STAGED] = point->measures[TUNE_BYTES] > 100000 ? 5 : 0;
}

static void a_backend_that_declines_needs_no_bound(void **state)
{
    (void)state;
    const tune_rules rules = fit(staged_wins_where_it_serves, 0);
    const tune_rule want = {.backend = STAGED};
    assert_int_equal(rules.count, 1);
    assert_memory_equal(&rules.rules[0], &want, sizeof want);
    require(held_out(staged_wins_where_it_serves, &rules) == 1);
}

/* Each has a cost to start, one for each run and one for each byte, as over PCIe. */
static void three_cost_curves(tune_point *point)
{
    const double bytes = (double)point->measures[TUNE_BYTES];
    const double count = (double)point->measures[TUNE_COUNT];
    point->cost[KERNEL] = 12 + count * 0.0004 + bytes / 42e3;
    point->cost[ENGINE] = 9 + count * 0.004 + bytes / 53e3;
    point->cost[STAGED] = 90 + count * 0.00005 + bytes / 30e3;
}

static void crossing_curves_are_routed_well_on_other_shapes(void **state)
{
    (void)state;
    require(held_out(three_cost_curves, &(tune_rules){0}) < 0.6);
    const tune_rules rules = fit(three_cost_curves, 0.02);
    require(held_out(three_cost_curves, &rules) >= 0.95);
}

static void engine_wins_only_when_small(tune_point *point)
{
    point->cost[ENGINE] = point->measures[TUNE_BYTES] < 4096 ? 16 : 200;
    point->cost[STAGED] = 20;
}

static void the_best_backend_overall_takes_what_no_exception_does(void **state)
{
    (void)state;
    const tune_rules rules = fit(engine_wins_only_when_small, 0);
    const tune_rule want[] = {{.max[TUNE_BYTES] = 4096, .backend = ENGINE}, {.backend = STAGED}};
    assert_int_equal(rules.count, 2);
    assert_memory_equal(rules.rules, want, sizeof want);
}

static void none_serves(tune_point *point)
{
    (void)point;
}

static void nothing_measured_gives_no_rule(void **state)
{
    (void)state;
    assert_int_equal(fit(none_serves, 0).count, 0);
    assert_int_equal(tune_fit(points, 0).count, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_threshold_becomes_one_bound),
        cmocka_unit_test(a_bound_on_alignment_is_a_power_of_two),
        cmocka_unit_test(noise_and_an_outlier_buy_no_rule),
        cmocka_unit_test(a_backend_that_declines_needs_no_bound),
        cmocka_unit_test(crossing_curves_are_routed_well_on_other_shapes),
        cmocka_unit_test(the_best_backend_overall_takes_what_no_exception_does),
        cmocka_unit_test(nothing_measured_gives_no_rule),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
