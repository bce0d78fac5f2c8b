/* Plans: a routed job that is kept, and run as it is or through a changed copy. */
#include <xcopy/plan.h>

#include "core/gate.h"
#include "core/job.h"
#include "core/runtime/error.h"

struct xcopy_plan {
    xc_object object;
    xcopy_place home; /* the GPU and CUDA context that it was routed for */
    xc_owned_scratch *owned;
    xc_job job;
};

static void plan_destroy(xc_object *object)
{
    xcopy_plan *plan = (xcopy_plan *)object;
    xc_owned_scratch_free(&plan->owned);
    xc_job_free(&plan->job);
    free(plan);
}

static xcopy_status prepare_steps(xcopy_plan *plan, xc_lane *lane)
{
    lane->plan = &plan->owned;
    for (xc_step *step = plan->job.steps; step < plan->job.steps + plan->job.step_count; step++)
        XC_TRY(xc_gate_prepare(step->route->backend, &step->request, lane));
    return XCOPY_OK;
}

static xcopy_status plan_route(xcopy_plan *plan, xcopy_queue *queue)
{
    xc_lane lane;
    const xcopy_lane *seen = &lane.visit.lane;
    XC_TRY(xc_job_enter(&plan->job, queue, &lane));
    plan->home = xc_lane_place(seen);
    xcopy_status status = xc_job_route(&plan->job, &lane, queue);
    if (status == XCOPY_OK && !seen->capturing)
        status = prepare_steps(plan, &lane);
    /* Uploads must be over before the plan runs on another queue, or is given up. */
    const xcopy_status waited = plan->owned ? xc_lane_wait(&lane) : XCOPY_OK;
    return xc_lane_leave(&lane, status != XCOPY_OK ? status : waited);
}

xcopy_status xc_plan_create(xcopy_context *ctx, xcopy_op op, xc_build_fn *build, const void *params,
                            size_t count, xcopy_queue *queue, xcopy_plan **plan)
{
    if (!ctx || !plan)
        return xc_missing(ctx ? "plan" : "ctx");
    xcopy_plan *made = malloc(sizeof *made);
    if (!made)
        return xc_no_memory();
    made->owned = NULL;
    xc_job_init(&made->job, ctx, op);
    made->job.planning = true;

    xcopy_status status = build(&made->job, params, count);
    if (status == XCOPY_OK && made->job.step_count)
        status = plan_route(made, queue);
    if (status != XCOPY_OK) {
        plan_destroy(&made->object);
        return status;
    }
    xc_object_init(&made->object, ctx, plan_destroy);
    *plan = made;
    return XCOPY_OK;
}

static xcopy_status job_copy(xc_job *copy, const xc_job *job)
{
    copy->steps = xc_arena_copy(&copy->arena, job->steps, job->step_count, sizeof *job->steps);
    copy->step_count = copy->step_capacity = job->step_count;
    copy->idle = job->idle;
    return copy->steps ? XCOPY_OK : xc_no_memory();
}

/* Whether the lane is one that the plan's routes and uploads were made for. */
static bool at_home(const xcopy_plan *plan, const xcopy_lane *lane)
{
    return lane->context == plan->home.context && !lane->capturing;
}

/*
 * Runs a copy of the plan's job, if its backends still agree to it. A step that its backend cannot
 * capture goes where a call would, so that a plan can be captured whenever its request can.
 */
static xcopy_status run_copy(const xcopy_plan *plan, xc_job *copy, xc_lane *lane)
{
    const xcopy_lane *seen = &lane->visit.lane;
    for (xc_step *step = copy->steps; step < copy->steps + copy->step_count; step++) {
        if (!at_home(plan, seen))
            step->request.prepared = NULL;
        XC_TRY(xc_step_reach(step, lane));
        const char *reason = xc_gate_declines(step->route->backend, &step->request, seen);
        if (reason && seen->capturing)
            XC_TRY(xc_step_route(copy, step, lane, lane->queue));
        else if (reason)
            return xc_fail(XCOPY_ERR_NO_ROUTE, "the plan's backend, %s, declines this run: %s",
                           step->route->backend->name, reason);
    }
    return xc_job_run(copy, lane);
}

XC_SIDE_PATH static xcopy_status run_away(const xcopy_plan *plan, xc_lane *lane)
{
    xc_job copy;
    xc_job_init(&copy, plan->job.ctx, plan->job.op);
    xcopy_status status = job_copy(&copy, &plan->job);
    if (status == XCOPY_OK)
        status = run_copy(plan, &copy, lane);
    xc_job_free(&copy);
    return status;
}

/* The owner of attached memory may have withdrawn it since the plan was made. */
static xcopy_status check_attached(const xc_job *job)
{
    if (!XC_SELDOM(job->ctx->transport))
        return XCOPY_OK;
    xc_locator locator;
    xc_locator_init(&locator, job->ctx);
    for (const xc_step *step = job->steps; step < job->steps + job->step_count; step++) {
        xcopy_request *request = (xcopy_request *)&step->request;
        if (!((request->src.flags | request->dst.flags) & XCOPY_PLACE_ATTACHED))
            continue;
        for (size_t i = 0; i < step->address_count; i++) {
            const xc_address address = xc_ops[job->op]->address(request, i);
            if (step->bases[i] && address.place->flags & XCOPY_PLACE_ATTACHED)
                XC_TRY(xc_locate(&locator, *address.ptr, NULL, 0, 1, &(xc_located){0}));
        }
    }
    return XCOPY_OK;
}

XC_HOT_PATH xcopy_status xcopy_plan_run(const xcopy_plan *plan, xcopy_queue *queue)
{
    if (!plan)
        return xc_missing("plan");
    if (plan->job.step_count == 0)
        return XCOPY_OK;
    xc_lane lane;
    XC_TRY(check_attached(&plan->job));
    XC_TRY(xc_job_enter(&plan->job, queue, &lane));
    return xc_lane_leave(&lane, at_home(plan, &lane.visit.lane) ? xc_job_run(&plan->job, &lane)
                                                                : run_away(plan, &lane));
}

static xcopy_status run_rebased(const xcopy_plan *plan, xc_job *copy, const xcopy_rebase *bases,
                                size_t count, xcopy_queue *queue)
{
    xc_lane lane;
    XC_TRY(job_copy(copy, &plan->job));
    XC_TRY(xc_job_rebase(copy, bases, count));
    XC_TRY(check_attached(copy));
    XC_TRY(xc_job_enter(copy, queue, &lane));
    return xc_lane_leave(&lane, run_copy(plan, copy, &lane));
}

xcopy_status xcopy_plan_run_rebased(const xcopy_plan *plan, const xcopy_rebase *bases, size_t count,
                                    xcopy_queue *queue)
{
    if (!plan || count == 0 || plan->job.step_count == 0)
        return xcopy_plan_run(plan, queue);
    if (!bases)
        return xc_missing("bases");
    xc_job copy;
    xc_job_init(&copy, plan->job.ctx, plan->job.op);
    const xcopy_status status = run_rebased(plan, &copy, bases, count, queue);
    xc_job_free(&copy);
    return status;
}

const char *xcopy_plan_backend(const xcopy_plan *plan, size_t step)
{
    return plan && step < plan->job.step_count ? plan->job.steps[step].route->backend->name : NULL;
}

xcopy_status xcopy_plan_release(xcopy_plan *plan, xcopy_queue *queue)
{
    if (!plan)
        return XCOPY_OK;
    return xc_object_release(&plan->object, plan->owned ? &plan->home : NULL, queue);
}
