/*
 * The list grows from the back: each new rule goes first, and is the box of shapes and the backend
 * that remove the most regret. A box is grown one bound at a time, from every possible first one.
 */
#include "fit.h"

#include <math.h>
#include <string.h>

/* Bounds are round numbers: 1, 2, 3, 4, 6, 8, 12, ... up to 1.5 GiB. */
#define STEPS 61
#define MAX_BOUNDS 3

/* In units of regret: a rule must mend three near misses or a gross one, and more for each bound.
 */
#define RULE_PRICE 1.5
#define BOUND_PRICE 0.35

const char *const tune_measure_names[TUNE_MEASURES] = {
    [TUNE_RUN] = "run",     [TUNE_BYTES] = "bytes",     [TUNE_ENTRIES] = "entries",
    [TUNE_COUNT] = "count", [TUNE_SRC_RUN] = "src_run", [TUNE_DST_RUN] = "dst_run",
};

static uint64_t step_value(int step)
{
    if (step == 0)
        return 1;
    return (uint64_t)(step % 2 ? 2 : 3) << (step - 1) / 2;
}

double tune_cost(const tune_point *point, const tune_rule *rule)
{
    if (rule && point->cost[rule->backend] > 0)
        return point->cost[rule->backend];
    for (size_t i = 0; i < XCOPY_MAX_BACKENDS; i++)
        if (point->cost[i] > 0)
            return point->cost[i];
    return 0;
}

double tune_best(const tune_point *point)
{
    double best = 0;
    for (size_t i = 0; i < XCOPY_MAX_BACKENDS; i++)
        if (point->cost[i] > 0 && (best == 0 || point->cost[i] < best))
            best = point->cost[i];
    return best;
}

static bool contains(const tune_rule *rule, const tune_point *point)
{
    for (int m = 0; m < TUNE_MEASURES; m++)
        if (point->measures[m] < rule->min[m] ||
            (rule->max[m] && point->measures[m] > rule->max[m]))
            return false;
    return true;
}

const tune_rule *tune_match(const tune_rules *rules, const tune_point *point)
{
    for (size_t i = 0; i < rules->count; i++)
        if (contains(&rules->rules[i], point))
            return &rules->rules[i];
    return NULL;
}

/* Any miss counts, and a large one counts more. */
static double regret(const tune_point *point, const tune_rule *rule)
{
    const double best = tune_best(point), ratio = best > 0 ? tune_cost(point, rule) / best : 1;
    return fmin(log(ratio), 4.0) + (ratio > TUNE_GOOD ? 0.6 : 0);
}

static double price(const tune_rule *rule)
{
    double total = RULE_PRICE;
    for (int m = 0; m < TUNE_MEASURES; m++)
        total += BOUND_PRICE * ((rule->min[m] != 0) + (rule->max[m] != 0));
    return total;
}

typedef struct search {
    const tune_point *points;
    size_t count;
    /* The steps at or below, and at or above, each measure of each point. */
    uint8_t below[TUNE_MAX_POINTS][TUNE_MEASURES], above[TUNE_MAX_POINTS][TUNE_MEASURES];
    double gains[TUNE_MAX_POINTS]; /* if the point went to the backend in hand */
    int max_bounds;
    tune_rule best;
    double best_profit;
} search;

static double profit(const search *s, const tune_rule *rule)
{
    double total = -price(rule);
    for (size_t i = 0; i < s->count; i++)
        total += contains(rule, &s->points[i]) ? s->gains[i] : 0;
    return total;
}

/* Adds the one bound that raises the rule's gain most. False if none pays for itself. */
static bool tighten(const search *s, tune_rule *rule)
{
    double from[TUNE_MEASURES][STEPS] = {0}, upto[TUNE_MEASURES][STEPS] = {0};
    for (size_t i = 0; i < s->count; i++) {
        if (!contains(rule, &s->points[i]))
            continue;
        for (int m = 0; m < TUNE_MEASURES; m++) {
            from[m][s->below[i][m]] += s->gains[i];
            upto[m][s->above[i][m]] += s->gains[i];
        }
    }
    uint64_t *bound = NULL, value = 0;
    double least = -BOUND_PRICE;
    for (int m = 0; m < TUNE_MEASURES; m++) {
        double cut_low = 0, cut_high = 0; /* the gain of the points that a bound leaves out */
        for (int low = 1, high = STEPS - 2; low < STEPS; low++, high--) {
            cut_low += from[m][low - 1];
            cut_high += upto[m][high + 1];
            if (cut_low < least - 1e-9) {
                least = cut_low;
                bound = &rule->min[m];
                value = step_value(low);
            }
            if (cut_high < least - 1e-9) {
                least = cut_high;
                bound = &rule->max[m];
                value = step_value(high);
            }
        }
    }
    if (bound)
        *bound = value;
    return bound != NULL;
}

static void grow(search *s, tune_rule rule, int bounds)
{
    while (bounds < s->max_bounds && tighten(s, &rule))
        bounds++;
    const double earned = profit(s, &rule);
    if (earned > s->best_profit + 1e-9) {
        s->best = rule;
        s->best_profit = earned;
    }
}

static void try_backend(search *s, const tune_rules *rules, size_t backend)
{
    const tune_rule open = {.backend = backend};
    double reachable = 0;
    bool serves = false;
    for (size_t i = 0; i < s->count; i++) {
        const tune_point *point = &s->points[i];
        s->gains[i] = regret(point, tune_match(rules, point)) - regret(point, &open);
        reachable += fmax(s->gains[i], 0);
        serves |= point->cost[backend] > 0;
    }
    if (!serves || reachable <= RULE_PRICE + s->best_profit)
        return;
    grow(s, open, 0);
    for (int m = 0; s->max_bounds && m < TUNE_MEASURES; m++) {
        for (int step = 0; step < 2 * STEPS; step++) {
            tune_rule rule = open;
            (step % 2 ? rule.max : rule.min)[m] = step_value(step / 2);
            grow(s, rule, 1);
        }
    }
}

static double total_regret(const search *s, const tune_rules *rules)
{
    double total = 0;
    for (size_t i = 0; i < s->count; i++)
        total += regret(&s->points[i], tune_match(rules, &s->points[i]));
    return total;
}

/* Drops the rules that newer ones have left with too little to do. */
static void prune(const search *s, tune_rules *rules)
{
    for (size_t i = rules->count; i-- > 1;) {
        tune_rules fewer = *rules;
        memmove(&fewer.rules[i], &fewer.rules[i + 1], (--fewer.count - i) * sizeof *fewer.rules);
        if (total_regret(s, &fewer) - total_regret(s, rules) < price(&rules->rules[i]))
            *rules = fewer;
    }
}

static void place_points(search *s)
{
    for (size_t i = 0; i < s->count; i++) {
        for (int m = 0; m < TUNE_MEASURES; m++) {
            const uint64_t value = s->points[i].measures[m];
            uint8_t step = 0;
            while (step + 2 < STEPS && step_value(step + 1) <= value)
                step++;
            s->below[i][m] = step;
            s->above[i][m] = step + (step_value(step) < value);
        }
    }
}

static bool add_rule(search *s, tune_rules *rules, int max_bounds)
{
    s->max_bounds = max_bounds;
    s->best_profit = 0;
    for (size_t backend = 0; backend < XCOPY_MAX_BACKENDS; backend++)
        try_backend(s, rules, backend);
    if (s->best_profit == 0)
        return false;
    memmove(&rules->rules[1], &rules->rules[0], rules->count++ * sizeof *rules->rules);
    rules->rules[0] = s->best;
    prune(s, rules);
    return true;
}

tune_rules tune_fit(const tune_point *points, size_t count)
{
    search s = {points, count < TUNE_MAX_POINTS ? count : TUNE_MAX_POINTS};
    place_points(&s);
    tune_rules rules = {0};
    /* Shapes unlike any that were measured are safest with the backend that is best overall. */
    add_rule(&s, &rules, 0);
    /* Each rule lowers the regret plus the price of the rules, so this ends. */
    while (rules.count < TUNE_MAX_RULES && add_rule(&s, &rules, MAX_BOUNDS))
        continue;
    return rules;
}
