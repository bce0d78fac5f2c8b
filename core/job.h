/*
 * A call on its way to the backends. An operation validates the parameters and reduces them to
 * steps; the job routes every step, and only then runs any. A plan is a job that is kept.
 */
#ifndef XCOPY_CORE_JOB_H
#define XCOPY_CORE_JOB_H

#include <xcopy/plan.h>

#include "core/runtime/arena.h"
#include "core/runtime/lane.h"
#include "core/runtime/memory.h"

typedef struct xc_job xc_job;

typedef struct xc_step {
    xc_route *route;
    const void **bases; /* for each of its addresses, the caller's; NULL for an array */
    size_t address_count;
    const void *detail;  /* the operation's own */
    xc_spacing as_given; /* of a plain request that has been turned into views; else zero */
    xcopy_request request;
} xc_step;

/* Validates `count` parameter structs, and adds their steps to the job. */
typedef xcopy_status xc_build_fn(xc_job *job, const void *params, size_t count);

/* An address that a plan's parameters name, though none of its bytes move. */
typedef struct xc_idle_base {
    const void *base;
    const struct xc_idle_base *next;
} xc_idle_base;

struct xc_job {
    xcopy_context *ctx;
    xcopy_op op;
    bool planning;     /* it outlives the call, so it must not point to the caller's host lists */
    xc_backend *force; /* overrules the queue and the rules */
    xc_step *steps;
    size_t step_count, step_capacity;
    const xc_idle_base *idle;
    xc_step first_step; /* where `steps` points until there are more */
    xc_locator locator;
    xc_arena arena;
};

void xc_job_init(xc_job *job, xcopy_context *ctx, xcopy_op op);
void xc_job_free(xc_job *job);

/* Adds a step whose request is zero but for its size and op. Earlier steps may move. */
xc_step *xc_job_add_step(xc_job *job);

/* Enters the lane for the job's memory. */
xcopy_status xc_job_enter(const xc_job *job, xcopy_queue *queue, xc_lane *lane);

/* Works out how the lane reaches the step's memory, and refuses memory that it may not use. */
xcopy_status xc_step_reach(xc_step *step, const xc_lane *lane);

/* Route every step, or one, as `queue` asks. */
xcopy_status xc_job_route(xc_job *job, const xc_lane *lane, const xcopy_queue *queue);
xcopy_status xc_step_route(const xc_job *job, xc_step *step, const xc_lane *lane,
                           const xcopy_queue *queue);

/* Run every routed step, or one. */
xcopy_status xc_job_run(const xc_job *job, xc_lane *lane);
xcopy_status xc_step_run(const xc_step *step, xc_lane *lane);

/* Lets a plan's runs name this memory, as they may any other that its parameters name. */
xcopy_status xc_job_note_idle(xc_job *job, const void *ptr, const xcopy_buffer *buffer);

/* Replaces base addresses in a job whose steps are copies of a plan's. */
xcopy_status xc_job_rebase(xc_job *job, const xcopy_rebase *bases, size_t count);

/* Routes and runs a built job. */
xcopy_status xc_job_submit(xc_job *job, xcopy_queue *queue);

/* Submits the job if it was built with success, and frees it. */
xcopy_status xc_job_finish(xc_job *job, xcopy_status built, xcopy_queue *queue);

/* A whole call: build, route, run. */
xcopy_status xc_call(xcopy_context *ctx, xcopy_op op, xc_build_fn *build, const void *params,
                     size_t count, xcopy_queue *queue);

/* The same, but it keeps the routed job in place of running it. */
xcopy_status xc_plan_create(xcopy_context *ctx, xcopy_op op, xc_build_fn *build, const void *params,
                            size_t count, xcopy_queue *queue, xcopy_plan **plan);

#endif
