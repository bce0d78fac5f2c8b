/* Finds a few rules that send measured shapes to their fastest backends. */
#ifndef XCOPY_BENCH_FIT_H
#define XCOPY_BENCH_FIT_H

#include <xcopy/base.h>

#define TUNE_MAX_RULES 8
#define TUNE_MAX_POINTS 2000

/* A route is good if it takes at most this many times as long as the best. */
#define TUNE_GOOD 1.05

/* What a rule can set bounds on. */
typedef enum tune_measure {
    TUNE_RUN,
    TUNE_BYTES,
    TUNE_ENTRIES,
    TUNE_COUNT,
    TUNE_SRC_RUN,
    TUNE_DST_RUN,
    TUNE_ALIGN,
    TUNE_MEASURES
} tune_measure;

/* As in plugins.ini. */
extern const char *const tune_measure_names[TUNE_MEASURES];

typedef struct tune_point {
    uint64_t measures[TUNE_MEASURES];
    /* For each backend, in the order in which they are tried without a rule. 0: it declines. */
    double cost[XCOPY_MAX_BACKENDS];
} tune_point;

/* Tries `backend` before the others. A bound of 0 is none. */
typedef struct tune_rule {
    uint64_t min[TUNE_MEASURES], max[TUNE_MEASURES];
    size_t backend;
} tune_rule;

/* The first that matches a shape applies. */
typedef struct tune_rules {
    tune_rule rules[TUNE_MAX_RULES];
    size_t count;
} tune_rules;

/* Returns no rule that only noise would pay for. */
tune_rules tune_fit(const tune_point *points, size_t count);

/* The rule that applies, or NULL. */
const tune_rule *tune_match(const tune_rules *rules, const tune_point *point);

/* The cost under a rule, or with NULL under none; and the least cost. 0 if all decline. */
double tune_cost(const tune_point *point, const tune_rule *rule);
double tune_best(const tune_point *point);

#endif
