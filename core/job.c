#include "job.h"

#include "error.h"
#include "queue.h"

void xc_job_init(xc_job *job, xcopy_context *ctx, const xc_operation *operation)
{
    job->ctx = ctx;
    job->operation = operation;
    job->planning = false;
    job->force = NULL;
    job->idle = NULL;
    job->steps = NULL;
    job->step_count = job->step_capacity = 0;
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
        if (job->steps)
            memcpy(steps, job->steps, job->step_count * sizeof *steps);
        job->steps = steps;
        job->step_capacity = capacity;
    }
    xc_step *step = &job->steps[job->step_count++];
    memset(step, 0, offsetof(xc_step, request.memcpy3d) + job->operation->work_size);
    step->request.size = sizeof step->request;
    step->request.op = job->operation->op;
    return step;
}

/* Calls `visit` on the job's places until it returns true, and returns that place. */
static const xcopy_place *find_place(const xc_job *job,
                                     bool (*visit)(const xcopy_place *place, void *arg), void *arg)
{
    for (size_t s = 0; s < job->step_count; s++) {
        xcopy_place *places[XC_PLACES_MAX];
        const size_t count = xc_request_places(&job->steps[s].request, places);
        for (size_t i = 0; i < count; i++) {
            if (visit(places[i], arg))
                return places[i];
        }
    }
    return NULL;
}

/* Stops at a GPU's own memory, noting pinned memory on the way. */
static bool choose_gpu(const xcopy_place *place, void *arg)
{
    /* Memory that is only partly pinned has no GPU of its own, but one may be at work on it. */
    static const xcopy_place any_gpu = {.kind = XCOPY_KIND_PINNED};
    const xcopy_place **pinned = arg;
    if (place->kind == XCOPY_KIND_PINNED)
        *pinned = place;
    else if (place->flags & XCOPY_PLACE_SEAM && !*pinned)
        *pinned = &any_gpu;
    return xc_on_gpu(place);
}

typedef struct settling {
    const xc_lane *lane;
    xcopy_status status;
} settling;

/* A call with no queue follows the default stream of every CUDA context whose memory it touches. */
static bool settle_fails(const xcopy_place *place, void *arg)
{
    settling *s = arg;
    if (!xc_on_gpu(place) || xc_lane_owns(&s->lane->visit.lane, place))
        return false;
    xc_lane other;
    s->status = xc_lane_enter(&other, s->lane->ctx, NULL, place);
    if (s->status == XCOPY_OK)
        s->status = xc_lane_leave(&other, XCOPY_OK);
    return s->status != XCOPY_OK;
}

xcopy_status xc_job_enter(const xc_job *job, xcopy_queue *queue, xc_lane *lane)
{
    if (queue && queue->provider)
        return xc_lane_enter(lane, job->ctx, queue, NULL);
    const xcopy_place *pinned = NULL;
    const xcopy_place *near = find_place(job, choose_gpu, &pinned);
    XC_TRY(xc_lane_enter(lane, job->ctx, queue, near ? near : pinned));
    settling s = {lane, XCOPY_OK};
    if (lane->spare && find_place(job, settle_fails, &s))
        return xc_lane_leave(lane, s.status);
    return XCOPY_OK;
}

xcopy_status xc_step_route(const xc_job *job, xc_step *step, const xc_lane *lane,
                           const xcopy_queue *queue)
{
    xc_routing_hint hint = queue ? queue->hint : (xc_routing_hint){0};
    if (job->force)
        hint.force = job->force;
    xc_lane_reach(lane, &step->request);
    return xc_route_request(job->ctx, &step->request, &lane->visit.lane, &hint, &step->route);
}

xcopy_status xc_job_route(xc_job *job, const xc_lane *lane, const xcopy_queue *queue)
{
    for (xc_step *step = job->steps; step < job->steps + job->step_count; step++)
        XC_TRY(xc_step_route(job, step, lane, queue));
    return XCOPY_OK;
}

xcopy_status xc_step_run(const xc_step *step, xc_lane *lane)
{
    const xcopy_request *request = &step->request;
    xc_route *route = step->route;
    const xc_backend *backend = route->backend, *gpu = lane->ctx->gpu_provider;
    const bool ranged = gpu && gpu->device.range_push;
    if (ranged)
        gpu->device.range_push(route->label);
    const xcopy_status status =
        backend->ops[request->op].run(backend->state, request, &lane->visit.lane);
    if (ranged)
        gpu->device.range_pop();
    lane->bounced = false;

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
    for (const xc_step *step = job->steps; step < job->steps + job->step_count; step++)
        XC_TRY((job->operation->run ? job->operation->run : xc_step_run)(step, lane));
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

xcopy_status xc_call(xcopy_context *ctx, const xc_operation *operation, const void *params,
                     size_t count, xcopy_queue *queue)
{
    if (!ctx)
        return xc_missing("ctx");
    xc_job job;
    xc_job_init(&job, ctx, operation);
    return xc_job_finish(&job, operation->build(&job, params, count), queue);
}
