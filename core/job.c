#include "core/job.h"

#include "core/gate.h"
#include "core/router.h"
#include "core/runtime/error.h"
#include "core/runtime/queue.h"

void xc_job_init(xc_job *job, xcopy_context *ctx, xcopy_op op)
{
    job->ctx = ctx;
    job->op = op;
    job->planning = false;
    job->force = NULL;
    job->idle = NULL;
    job->steps = &job->first_step;
    job->step_count = 0;
    job->step_capacity = 1;
    xc_locator_init(&job->locator, ctx);
    xc_arena_init(&job->arena);
}

void xc_job_free(xc_job *job)
{
    xc_arena_free(&job->arena);
}

xc_step *xc_job_add_step(xc_job *job)
{
    if (job->step_count == job->step_capacity) {
        const size_t capacity = 2 * job->step_capacity + 1;
        xc_step *steps = xc_arena_take(&job->arena, capacity, sizeof *steps);
        if (!steps)
            return NULL;
        memcpy(steps, job->steps, job->step_count * sizeof *steps);
        job->steps = steps;
        job->step_capacity = capacity;
    }
    xc_step *step = &job->steps[job->step_count++];
    memset(step, 0, offsetof(xc_step, request.views) + xc_ops[job->op]->work_size);
    step->request.size = sizeof step->request;
    step->request.op = job->op;
    return step;
}

/* Where a call with no GPU queue is ordered: at a GPU's own memory, else at pinned memory. */
static const xcopy_place *choose_gpu(const xc_job *job)
{
    /* Memory that is only partly pinned has no GPU of its own, but one may be at work on it. */
    static const xcopy_place any_gpu = XC_PINNED;
    const xcopy_place *pinned = NULL;
    for (size_t s = 0; s < job->step_count; s++) {
        xcopy_place *places[XC_MAX_PLACES];
        const size_t count = xc_request_places(&job->steps[s].request, places);
        for (size_t i = 0; i < count; i++) {
            if (xc_on_gpu(places[i]))
                return places[i];
            if (xc_gpu_can_use(places[i]))
                pinned = places[i];
            else if (places[i]->flags & XCOPY_PLACE_SEAM && !pinned)
                pinned = &any_gpu;
        }
    }
    return pinned;
}

/* Such a call follows the default stream of every CUDA context whose memory it touches. */
static xcopy_status wait_for_other_contexts(const xc_job *job, const xc_lane *lane)
{
    for (size_t s = 0; s < job->step_count; s++) {
        xcopy_place *places[XC_MAX_PLACES];
        const size_t count = xc_request_places(&job->steps[s].request, places);
        for (size_t i = 0; i < count; i++) {
            if (!xc_on_gpu(places[i]) || xc_lane_owns(&lane->visit.lane, places[i]))
                continue;
            xc_lane other;
            XC_TRY(xc_lane_enter(&other, job->ctx, NULL, places[i]));
            XC_TRY(xc_lane_leave(&other, XCOPY_OK));
        }
    }
    return XCOPY_OK;
}

xcopy_status xc_job_enter(const xc_job *job, xcopy_queue *queue, xc_lane *lane)
{
    if (queue && queue->provider)
        return xc_lane_enter(lane, job->ctx, queue, NULL);
    XC_TRY(xc_lane_enter(lane, job->ctx, queue, choose_gpu(job)));
    const xcopy_status status = lane->spare ? wait_for_other_contexts(job, lane) : XCOPY_OK;
    return status == XCOPY_OK ? status : xc_lane_leave(lane, status);
}

xcopy_status xc_step_reach(xc_step *step, const xc_lane *lane)
{
    if (step->request.dst.flags & XCOPY_PLACE_READ_ONLY)
        return xc_fail(XCOPY_ERR_INVALID, "dst is memory that is mapped or registered read-only");
    if (xc_lane_reach(lane, &step->request) & XCOPY_PLACE_UNBACKED && !lane->visit.lane.capturing)
        return xc_fail(XCOPY_ERR_INVALID, XC_UNBACKED);
    return XCOPY_OK;
}

xcopy_status xc_step_route(const xc_job *job, xc_step *step, const xc_lane *lane,
                           const xcopy_queue *queue)
{
    const xc_routing_hint hint = {queue ? queue->tag : NULL,
                                  job->force || !queue ? job->force : queue->force,
                                  step->as_given.entries ? &step->as_given : NULL};
    XC_TRY(xc_step_reach(step, lane));
    return xc_route_request(job->ctx, &step->request, &lane->visit.lane, &hint, &step->route);
}

xcopy_status xc_job_route(xc_job *job, const xc_lane *lane, const xcopy_queue *queue)
{
    for (xc_step *step = job->steps; step < job->steps + job->step_count; step++)
        XC_TRY(xc_step_route(job, step, lane, queue));
    return XCOPY_OK;
}

XC_HOT_PATH xcopy_status xc_step_run(const xc_step *step, xc_lane *lane)
{
    const xcopy_request *request = &step->request;
    xc_route *route = step->route;
    const xc_backend *backend = route->backend,
                     *gpu = xc_provider_find(lane->ctx, xc_device_kind(0));
    const bool ranged = gpu && gpu->device.range_push;
    if (ranged)
        gpu->device.range_push(route->label);
    const xcopy_status status = xc_gate_run(backend, request, lane);
    if (ranged)
        gpu->device.range_pop();

    atomic_fetch_add_explicit(&route->calls, 1, memory_order_relaxed);
    if (status != XCOPY_OK) {
        atomic_fetch_add_explicit(&route->errors, 1, memory_order_relaxed);
        return xc_prefix(status, "%s: ", backend->name);
    }
    atomic_fetch_add_explicit(&route->bytes, request->bytes, memory_order_relaxed);
    return XCOPY_OK;
}

xcopy_status xc_job_run(const xc_job *job, xc_lane *lane)
{
    const xc_operation *operation = xc_ops[job->op];
    for (const xc_step *step = job->steps; step < job->steps + job->step_count; step++)
        XC_TRY((operation->run ? operation->run : xc_step_run)(step, lane));
    return XCOPY_OK;
}

xcopy_status xc_job_submit(xc_job *job, xcopy_queue *queue)
{
    if (job->step_count == 0)
        return XCOPY_OK;
    xc_lane lane;
    XC_TRY(xc_job_enter(job, queue, &lane));
    const xcopy_status status = xc_job_route(job, &lane, queue);
    return xc_lane_leave(&lane, status == XCOPY_OK ? xc_job_run(job, &lane) : status);
}

xcopy_status xc_job_finish(xc_job *job, xcopy_status built, xcopy_queue *queue)
{
    const xcopy_status status = built == XCOPY_OK ? xc_job_submit(job, queue) : built;
    xc_job_free(job);
    return status;
}

XC_HOT_PATH xcopy_status xc_call(xcopy_context *ctx, xcopy_op op, xc_build_fn *build,
                                 const void *params, size_t count, xcopy_queue *queue)
{
    if (!ctx)
        return xc_missing("ctx");
    xc_job job;
    xc_job_init(&job, ctx, op);
    return xc_job_finish(&job, build(&job, params, count), queue);
}
