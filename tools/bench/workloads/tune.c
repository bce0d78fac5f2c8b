/*
 * How well a plugins.ini routes random shapes that tuning has not measured: the file in force, and
 * one that is tuned here and now. Each shape goes through a context opened with the file.
 */
#include "tune/tune.h"

#include <stdlib.h>

#include "bench.h"

#define SHAPES 450
#define SEED 2 /* tuning starts from 1 */
#define WANTED_SHARE 0.95

typedef struct tally {
    unsigned shapes, good;
    uint64_t bytes;
    double routed_us, best_us, worst;
    char worst_shape[96];
} tally;

/* The cost of the backend that the context picks for the job. */
static xcopy_status routed_cost(const tuner *t, xcopy_context *ctx, const bench_job *job,
                                const tune_point *point, double *us)
{
    bench_trial trial;
    char served[XC_MAX_NAME + 1];
    const bench_calls before = bench_calls_now(ctx);
    xcopy_status status = bench_trial_open(&trial, job, (bench_route){ctx});
    if (status == XCOPY_OK)
        status = bench_job_clear(job);
    if (status == XCOPY_OK)
        status = bench_trial_check(&trial, 0);
    bench_trial_close(&trial);
    BENCH_TRY(status);
    bench_calls_since(ctx, &before, served, sizeof served);
    for (size_t i = 0; i < t->backends[job->op].count; i++) {
        *us = point->cost[i];
        if (*us > 0 && strcmp(served, t->backends[job->op].names[i]) == 0)
            return XCOPY_OK;
    }
    return xcopy_error_set(XCOPY_ERR_INVALID, "a shape went to '%s', which was not timed", served);
}

static xcopy_status add_shape(tuner *t, xcopy_context *ctx, const tune_group *group, uint64_t *seed,
                              tally *sum)
{
    tune_point point;
    double us = 0;
    bench_job job = tune_shape(t, group, seed, &point);
    xcopy_status status = tune_time(t, &job, (bench_effort){7, 31, 600}, &point);
    if (status == XCOPY_OK)
        status = routed_cost(t, ctx, &job, &point, &us);
    bench_job_free(&job);
    BENCH_TRY(status);
    const double best = tune_best(&point);
    sum->shapes++;
    sum->good += us <= best * TUNE_GOOD;
    sum->bytes += job.bytes;
    sum->routed_us += us;
    sum->best_us += best;
    if (us / best > sum->worst) {
        sum->worst = us / best;
        snprintf(sum->worst_shape, sizeof sum->worst_shape, "%s from %s to %s, %llu x %llu B",
                 xcopy_op_name(group->op), xcopy_kind_name(group->path.src),
                 xcopy_kind_name(group->path.dst), (unsigned long long)point.measures[TUNE_COUNT],
                 (unsigned long long)point.measures[TUNE_RUN]);
    }
    return XCOPY_OK;
}

/* With a GPU, copies within host memory are left out: they have one backend, and cannot miss. */
static xcopy_status judge(bench_run *bench, tuner *t, xcopy_context *ctx, bool has_target)
{
    const unsigned wanted = t->rig->quick ? SHAPES / 10 : SHAPES;
    tally sum = {0};
    uint64_t seed = SEED;
    for (size_t i = 0; sum.shapes < wanted; i = i + 1 < t->group_count ? i + 1 : 0) {
        const tune_group *group = &t->groups[i];
        cli_progress(sum.shapes, wanted, "%s", bench->workload);
        if (!t->rig->gpu || group->path.src != XCOPY_KIND_HOST ||
            group->path.dst != XCOPY_KIND_HOST)
            BENCH_TRY(add_shape(t, ctx, group, &seed, &sum));
    }
    /* There is no one flat copy here: the limit is the best backend for each shape. */
    bench_result result = {"any", sum.bytes, sum.routed_us, sum.best_us,
                           .peers = {{"best", sum.best_us}}};
    if (has_target)
        result.target = (bench_target){.other = "95% within 5% of best",
                                       .other_missed = sum.good < WANTED_SHARE * sum.shapes};
    snprintf(result.note, sizeof result.note,
             "%u of %u shapes (%.1f%%) within 5%% of the best backend; the worst (%s) takes %.2fx",
             sum.good, sum.shapes, 100.0 * sum.good / sum.shapes, sum.worst_shape, sum.worst);
    bench_report(bench, &result);
    return XCOPY_OK;
}

static xcopy_status tune_and_judge(bench_run *bench, tuner *t)
{
    char *text = NULL;
    xcopy_context *ctx = NULL;
    BENCH_TRY(tune_run(t, t->rig->quick ? 1 : TUNE_SECONDS));
    xcopy_status status = tune_write(t, &text);
    if (status == XCOPY_OK)
        status = xcopy_open(xcopy_open_params(.config_text = text), &ctx);
    if (status == XCOPY_OK)
        status = judge(bench, t, ctx, true);
    xcopy_close(ctx);
    free(text);
    return status;
}

static void run_row(bench_run *bench, bool tune)
{
    tuner t;
    xcopy_status status = tune_open(&t, bench->rig, TUNE_FOR_SPEED);
    if (status == XCOPY_OK && !t.group_count)
        status = xcopy_error_set(XCOPY_ERR_UNAVAILABLE, "no backend can copy");
    if (status == XCOPY_OK)
        status = tune ? tune_and_judge(bench, &t) : judge(bench, &t, bench->rig->ctx, false);
    if (status != XCOPY_OK)
        bench_fail(bench, status);
    tune_close(&t);
}

void bench_tune_family(bench_run *bench)
{
    if (!bench->force && bench_wants(bench, "tune file in force"))
        run_row(bench, false);
    if (!bench->force && bench_wants(bench, "tune new file"))
        run_row(bench, true);
}
