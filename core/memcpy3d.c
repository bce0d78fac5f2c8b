/* memcpy3D: sorts a batch of boxes into one step for each pair of places. */
#include "box.h"
#include "error.h"
#include "job.h"

/* A batch in the caller's order, less its empty boxes. */
typedef struct batch {
    xcopy_box *boxes;
    const void **bases; /* two for each box */
    uint32_t *steps;    /* which step each box belongs to */
    size_t count;
} batch;

static bool same_memory(const xcopy_place *a, const xcopy_place *b)
{
    return xc_place_same(a, b) && a->flags == b->flags;
}

static xc_step *step_for(xc_job *job, const xcopy_place *src, const xcopy_place *dst)
{
    for (size_t i = 0; i < job->step_count; i++) {
        xc_step *step = &job->steps[i];
        if (same_memory(&step->request.src, src) && same_memory(&step->request.dst, dst))
            return step;
    }
    xc_step *step = xc_job_add_step(job);
    if (step) {
        step->request.src = *src;
        step->request.dst = *dst;
    }
    return step;
}

static xcopy_status add_box(xc_job *job, batch *b, const void *params, size_t index)
{
    xcopy_memcpy3d_params p;
    XC_TRY(xc_sized_read_entry(&p, sizeof p, params, index, "params"));
    XC_TRY(xc_flags_check(p.flags, 0, "flags"));
    if (!p.width || !p.height || !p.depth) {
        XC_TRY(xc_job_note_idle(job, p.src.ptr, p.src.buffer));
        return xc_job_note_idle(job, p.dst.ptr, p.dst.buffer);
    }

    xc_located src, dst;
    XC_TRY(xc_box_resolve(&job->locator, &p, &b->boxes[b->count], &src, &dst));
    xc_step *step = step_for(job, &src.place, &dst.place);
    if (!step)
        return xc_no_memory();
    step->request.memcpy3d.count++;
    b->bases[2 * b->count] = src.base;
    b->bases[2 * b->count + 1] = dst.base;
    b->steps[b->count++] = (uint32_t)(step - job->steps);
    return XCOPY_OK;
}

/* Gives each step its own boxes, in a row. */
static xcopy_status deal_boxes(xc_job *job, const batch *b)
{
    xcopy_box *boxes = b->boxes;
    const void **bases = b->bases;
    const bool mixed = job->step_count > 1;
    if (mixed) {
        boxes = xc_arena_take(&job->arena, b->count, sizeof *boxes);
        bases = xc_arena_take(&job->arena, 2 * b->count, sizeof *bases);
        if (!boxes || !bases)
            return xc_no_memory();
    }
    for (size_t s = 0, first = 0; s < job->step_count; s++) {
        xc_step *step = &job->steps[s];
        step->request.memcpy3d.boxes = boxes + first;
        step->bases = bases + 2 * first;
        step->address_count = mixed ? 0 : 2 * b->count;
        first += step->request.memcpy3d.count;
    }
    for (size_t i = 0; mixed && i < b->count; i++) {
        xc_step *step = &job->steps[b->steps[i]];
        const size_t at = (size_t)(step->bases - bases) + step->address_count;
        boxes[at / 2] = b->boxes[i];
        bases[at] = b->bases[2 * i];
        bases[at + 1] = b->bases[2 * i + 1];
        step->address_count += 2;
    }
    return XCOPY_OK;
}

static uint64_t side_run(const xcopy_box *box, const xcopy_box_side *side)
{
    const xc_shape shape = xc_box_shape(box, side);
    return side->array ? box->width : xc_shape_run(&shape);
}

/* Fills in what rules match. A batch's runs are its bytes over its number of runs. */
static void measure(xcopy_request *r)
{
    const xcopy_box *box = r->memcpy3d.boxes;
    if (r->memcpy3d.count == 1) {
        r->count = box->height * box->depth;
        r->bytes = box->width * r->count;
        r->run = box->width;
        r->src_run = side_run(box, &box->src);
        r->dst_run = side_run(box, &box->dst);
        return;
    }
    uint64_t src_runs = 0, dst_runs = 0;
    for (size_t i = 0; i < r->memcpy3d.count; i++, box++) {
        const uint64_t rows = box->height * box->depth, bytes = box->width * rows;
        r->count = xc_add(r->count, rows);
        r->bytes = xc_add(r->bytes, bytes);
        src_runs = xc_add(src_runs, bytes / side_run(box, &box->src));
        dst_runs = xc_add(dst_runs, bytes / side_run(box, &box->dst));
    }
    r->run = r->bytes / xc_or(r->count, 1);
    r->src_run = r->bytes / xc_or(src_runs, 1);
    r->dst_run = r->bytes / xc_or(dst_runs, 1);
}

static bool is_plain(const xcopy_side *s)
{
    return !((uintptr_t)s->array | s->x | s->y | s->z | s->row_pitch | s->slice_pitch |
             (uintptr_t)s->context | s->level | s->layer);
}

static bool is_flat(const xcopy_memcpy3d_params *p)
{
    return p && p->size == sizeof *p && !p->flags && p->width && p->height == 1 && p->depth == 1 &&
           is_plain(&p->src) && is_plain(&p->dst);
}

/*
 * A short cut for one flat copy, where the host's time counts for as much as the GPU's. It takes
 * only what is valid, and leaves the rest for the long way to describe.
 */
static bool build_flat(xc_job *job, const xcopy_memcpy3d_params *p)
{
    const uint64_t bytes = p->width;
    xc_located src, dst;
    if (xc_locate(&job->locator, p->src.ptr, p->src.buffer, p->src.offset, bytes, &src) ||
        xc_locate(&job->locator, p->dst.ptr, p->dst.buffer, p->dst.offset, bytes, &dst) ||
        xc_ranges_meet((uintptr_t)src.ptr, (uintptr_t)dst.ptr, bytes))
        return false;
    xcopy_box *box = xc_arena_take(&job->arena, 1, sizeof *box);
    xc_step *step = box ? xc_job_add_step(job) : NULL;
    if (!step)
        return false;

    box->src = (xcopy_box_side){src.ptr, bytes, bytes};
    box->dst = (xcopy_box_side){dst.ptr, bytes, bytes};
    xcopy_request *r = &step->request;
    r->src = src.place;
    r->dst = dst.place;
    r->memcpy3d = (xcopy_memcpy3d_work){box, 1};
    r->bytes = r->run = r->src_run = r->dst_run = box->width = bytes;
    r->count = box->height = box->depth = 1;
    return true;
}

static xcopy_status build(xc_job *job, const void *params, size_t count)
{
    if (count == 1 && !job->planning && is_flat(params) && build_flat(job, params))
        return XCOPY_OK;
    if (count > XCOPY_MAX_BOXES)
        return xc_fail(XCOPY_ERR_RANGE, "count is %zu, above the limit of %d boxes", count,
                       XCOPY_MAX_BOXES);
    batch b = {
        .boxes = xc_arena_take(&job->arena, count, sizeof *b.boxes),
        .bases = xc_arena_take(&job->arena, 2 * count, sizeof *b.bases),
        .steps = xc_arena_take(&job->arena, count, sizeof *b.steps),
    };
    if (!b.boxes || !b.bases || !b.steps)
        return xc_no_memory();
    for (size_t i = 0; i < count; i++) {
        const xcopy_status status = add_box(job, &b, params, i);
        if (status != XCOPY_OK)
            return count > 1 ? xc_prefix(status, "entry %zu: ", i) : status;
    }
    XC_TRY(deal_boxes(job, &b));
    for (size_t i = 0; i < job->step_count; i++)
        measure(&job->steps[i].request);
    return XCOPY_OK;
}

static bool clone_boxes(xc_arena *arena, xcopy_request *request)
{
    xcopy_memcpy3d_work *work = &request->memcpy3d;
    work->boxes = xc_arena_copy(arena, work->boxes, work->count, sizeof *work->boxes);
    return work->boxes;
}

static xc_address address(xcopy_request *request, size_t index)
{
    xcopy_box *box = (xcopy_box *)&request->memcpy3d.boxes[index / 2];
    xcopy_box_side *side = index % 2 ? &box->dst : &box->src;
    const xc_shape shape = xc_box_shape(box, side);
    return (xc_address){&side->ptr, xc_shape_span(&shape),
                        index % 2 ? &request->dst : &request->src};
}

static xcopy_status check(xc_job *job)
{
    for (size_t s = 0; s < job->step_count; s++) {
        const xcopy_memcpy3d_work *work = &job->steps[s].request.memcpy3d;
        for (size_t i = 0; i < work->count; i++)
            XC_TRY(xc_box_check_sides(&work->boxes[i]));
    }
    return XCOPY_OK;
}

const xc_operation xc_memcpy3d = {
    .op = XCOPY_OP_MEMCPY3D,
    .work_size = sizeof(xcopy_memcpy3d_work),
    .build = build,
    .clone = clone_boxes,
    .address = address,
    .check = check,
};

xcopy_status xcopy_memcpy3d(xcopy_context *ctx, const xcopy_memcpy3d_params *params,
                            xcopy_queue *queue)
{
    return xc_call(ctx, &xc_memcpy3d, params, 1, queue);
}

xcopy_status xcopy_memcpy3d_batch(xcopy_context *ctx, const xcopy_memcpy3d_params *boxes,
                                  size_t count, xcopy_queue *queue)
{
    return xc_call(ctx, &xc_memcpy3d, boxes, count, queue);
}
