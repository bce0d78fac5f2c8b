#include "core/ops/memcpy3d/calls.h"

#include "core/ops/memcpy3d/batch.h"
#include "core/ops/memcpy3d/box.h"
#include "core/runtime/error.h"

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

XC_HOT_PATH static xcopy_status add_box(xc_batch *batch, const void *params, size_t index)
{
    xcopy_memcpy3d_params p;
    XC_TRY(xc_sized_read_entry(&p, sizeof p, params, index, "params"));
    XC_TRY(xc_flags_check(p.flags, 0, "flags"));
    if (!p.width || !p.height || !p.depth) {
        XC_TRY(xc_job_note_idle(batch->job, p.src.ptr, p.src.buffer));
        return xc_job_note_idle(batch->job, p.dst.ptr, p.dst.buffer);
    }

    xcopy_box box;
    xc_located sides[2];
    XC_TRY(xc_box_resolve(&batch->job->locator, &p, &box, sides));
    return xc_batch_add_box(batch, &box, sides);
}

static bool has_transpose(const xcopy_memcpy3d_work *work)
{
    for (const xcopy_box *box = work->boxes; box < work->boxes + work->count; box++) {
        const xcopy_box_side *src = &box->src, *dst = &box->dst;
        if (box->depth > 1 && !src->array && !dst->array &&
            (src->slice_pitch < src->row_pitch) != (dst->slice_pitch < dst->row_pitch))
            return true;
    }
    return false;
}

/* Turns a step's boxes into views. Rules and backends without views still see the boxes. */
static xcopy_status make_views(xc_job *job, xc_step *step)
{
    xcopy_request *r = &step->request;
    const xcopy_memcpy3d_work work = r->memcpy3d;
    xcopy_pair *pairs = xc_arena_take(&job->arena, work.count, sizeof *pairs);
    if (!pairs)
        return xc_no_memory();
    xc_recent_layouts recent = {0};
    xc_resolved_view view = {0};
    for (size_t i = 0; i < work.count; i++) {
        xc_pair_of_box(&view.pair, &work.boxes[i]);
        XC_TRY(xc_view_keep(job, &recent, &view, &pairs[i]));
    }
    step->as_given = xc_ops[r->op]->spacing(r);
    r->flags = XCOPY_FORM_VIEWS;
    r->views = (xcopy_view_work){pairs, work.count, 1, 1, 1};
    return XCOPY_OK;
}

XC_SIDE_PATH static xcopy_status build_any(xc_job *job, const void *params, size_t count)
{
    XC_TRY(xc_batch_build(job, params, count, add_box));
    for (xc_step *step = job->steps; step < job->steps + job->step_count; step++) {
        if (has_transpose(&step->request.memcpy3d))
            XC_TRY(make_views(job, step));
    }
    return XCOPY_OK;
}

XC_HOT_PATH xcopy_status xc_boxes_build(xc_job *job, const void *params, size_t count)
{
    if (XC_SELDOM(count != 1 || job->planning || !is_flat(params) || !build_flat(job, params)))
        return build_any(job, params, count);
    return XCOPY_OK;
}

static xcopy_status add_copy(xc_batch *batch, const void *params, size_t index)
{
    xcopy_copy_params p;
    xc_resolved_view view;
    XC_TRY(xc_sized_read_entry(&p, sizeof p, params, index, "params"));
    XC_TRY(xc_flags_check(p.flags, 0, "flags"));
    const xc_view_params views = {{&p.src, &p.dst}, {NULL}, p.shape,
                                  p.element_size,   p.rank, p.convert};
    XC_TRY(xc_view_resolve(batch->job, &views, &view));
    return view.pair.width ? xc_batch_add_view(batch, &view) : XCOPY_OK;
}

static xcopy_status build_copies(xc_job *job, const void *params, size_t count)
{
    return xc_batch_build(job, params, count, add_copy);
}

static xcopy_status build_fill(xc_job *job, const void *params, size_t unused)
{
    (void)unused;
    xcopy_fill_params p;
    xc_resolved_view view;
    XC_TRY(xc_sized_read(&p, sizeof p, params, "params"));
    XC_TRY(xc_flags_check(p.flags, 0, "flags"));
    XC_TRY(xc_limit_check("element_size", p.element_size, XCOPY_MAX_FILL));
    if (!p.value)
        return xc_missing("value");
    const xc_view_params views = {{NULL, &p.dst}, {NULL}, p.shape, p.element_size, p.rank};
    XC_TRY(xc_view_resolve(job, &views, &view));
    if (!view.pair.width)
        return XCOPY_OK;

    /* The value is copied, since it may be one of the elements that are written. */
    const void *bases[] = {NULL, view.sides[XC_DST].base};
    view.pair.src = xc_arena_copy(&job->arena, p.value, 1, p.element_size);
    xcopy_pair *pair = xc_arena_take(&job->arena, 1, sizeof *pair);
    xc_step *step = view.pair.src && pair ? xc_job_add_step(job) : NULL;
    if (!step || !(step->bases = xc_arena_copy(&job->arena, bases, 2, sizeof *bases)))
        return xc_no_memory();
    XC_TRY(xc_view_keep(job, &(xc_recent_layouts){0}, &view, pair));
    step->address_count = 2;
    xcopy_request *r = &step->request;
    r->flags = XCOPY_FORM_VIEWS | XCOPY_FORM_FILL;
    r->src = r->dst = view.sides[XC_DST].place;
    r->views = (xcopy_view_work){pair, 1, 1, 1, 1};
    xc_views_measure(r);
    return XCOPY_OK;
}

xcopy_status xcopy_memcpy3d(xcopy_context *ctx, const xcopy_memcpy3d_params *params,
                            xcopy_queue *queue)
{
    return xc_call(ctx, XCOPY_OP_MEMCPY3D, xc_boxes_build, params, 1, queue);
}

xcopy_status xcopy_memcpy3d_batch(xcopy_context *ctx, const xcopy_memcpy3d_params *boxes,
                                  size_t count, xcopy_queue *queue)
{
    return xc_call(ctx, XCOPY_OP_MEMCPY3D, xc_boxes_build, boxes, count, queue);
}

xcopy_status xcopy_plan_memcpy3d(xcopy_context *ctx, const xcopy_memcpy3d_params *boxes,
                                 size_t count, xcopy_queue *queue, xcopy_plan **plan)
{
    return xc_plan_create(ctx, XCOPY_OP_MEMCPY3D, xc_boxes_build, boxes, count, queue, plan);
}

xcopy_status xcopy_copy(xcopy_context *ctx, const xcopy_copy_params *params, xcopy_queue *queue)
{
    return xc_call(ctx, XCOPY_OP_MEMCPY3D, build_copies, params, 1, queue);
}

xcopy_status xcopy_copy_batch(xcopy_context *ctx, const xcopy_copy_params *copies, size_t count,
                              xcopy_queue *queue)
{
    return xc_call(ctx, XCOPY_OP_MEMCPY3D, build_copies, copies, count, queue);
}

xcopy_status xcopy_plan_copy(xcopy_context *ctx, const xcopy_copy_params *copies, size_t count,
                             xcopy_queue *queue, xcopy_plan **plan)
{
    return xc_plan_create(ctx, XCOPY_OP_MEMCPY3D, build_copies, copies, count, queue, plan);
}

xcopy_status xcopy_fill(xcopy_context *ctx, const xcopy_fill_params *params, xcopy_queue *queue)
{
    return xc_call(ctx, XCOPY_OP_MEMCPY3D, build_fill, params, 1, queue);
}

xcopy_status xcopy_plan_fill(xcopy_context *ctx, const xcopy_fill_params *params,
                             xcopy_queue *queue, xcopy_plan **plan)
{
    return xc_plan_create(ctx, XCOPY_OP_MEMCPY3D, build_fill, params, 1, queue, plan);
}
