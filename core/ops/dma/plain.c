/* DMA between buffer arrays: one step, with the layers' addresses in one table. */
#include "base/shape.h"
#include "core/ops/dma/entries.h"
#include "core/ops/elements.h"
#include "core/ops/list.h"
#include "core/runtime/error.h"

/* Settles a length or a number of layers, which defaults to all that both sides have left. */
static xcopy_status settle(const char *name, uint64_t *amount, const uint64_t first[2],
                           const uint64_t total[2])
{
    static const char *const sides[] = {"src", "dst"};
    for (int s = 0; s < 2; s++) {
        if (first[s] >= total[s] || *amount > total[s] - first[s])
            return xc_fail(XCOPY_ERR_RANGE,
                           "%s %" PRIu64 " from %" PRIu64 " on runs past the %" PRIu64 " of %s",
                           name, *amount, first[s], total[s], sides[s]);
    }
    if (*amount == 0 && total[0] - first[0] != total[1] - first[1])
        return xc_fail(XCOPY_ERR_INVALID,
                       "%s is not set, and src has %" PRIu64 " where dst has %" PRIu64, name,
                       total[0] - first[0], total[1] - first[1]);
    *amount = xc_or(*amount, total[0] - first[0]);
    return XCOPY_OK;
}

static xcopy_status complete_sides(xcopy_dma_params *p, xcopy_dma_work *work)
{
    xcopy_status status = xc_elements_complete(&p->src);
    if (status != XCOPY_OK)
        return xc_prefix(status, "src: ");
    status = xc_elements_complete(&p->dst);
    if (status != XCOPY_OK)
        return xc_prefix(status, "dst: ");

    uint64_t layers = p->layer_count;
    XC_TRY(settle("length", &p->length, (uint64_t[]){p->src_offset, p->dst_offset},
                  (uint64_t[]){p->src.element_size, p->dst.element_size}));
    XC_TRY(settle("layer_count", &layers, (uint64_t[]){p->src_layer, p->dst_layer},
                  (uint64_t[]){p->src.layer_count, p->dst.layer_count}));
    work->length = p->length;
    work->layers = (uint32_t)layers;
    work->src = (xcopy_elements){.stride = p->src.stride, .count = p->src.count};
    work->dst = (xcopy_elements){.stride = p->dst.stride, .count = p->dst.count};
    return XCOPY_OK;
}

/* Fills in the step's addresses of one side: the source's come first, then the destination's. */
static xcopy_status locate_side(xc_job *job, xc_step *step, const xcopy_dma_params *p, bool dst,
                                uint8_t **table)
{
    const uint32_t layers = step->request.dma.layers, first = dst ? p->dst_layer : p->src_layer;
    xcopy_place *place = dst ? &step->request.dst : &step->request.src;
    for (uint32_t l = 0; l < layers; l++) {
        xc_located located;
        xcopy_status status =
            xc_elements_locate(&job->locator, dst ? &p->dst : &p->src, first + l,
                               dst ? p->dst_offset : p->src_offset, p->length, &located);
        if (status == XCOPY_OK && l > 0)
            status = xc_place_join(place, &located.place);
        if (status != XCOPY_OK)
            return xc_prefix(status, "%s, layer %u: ", dst ? "dst" : "src", first + l);
        if (l == 0)
            *place = located.place;
        table[dst * layers + l] = located.ptr;
        step->bases[dst * layers + l] = located.base;
    }
    return XCOPY_OK;
}

static xcopy_status note_idle_layers(xc_job *job, const xcopy_buffer_array *array, uint32_t first,
                                     uint32_t layers)
{
    for (uint32_t l = 0; job->planning && array->layers && l < array->layer_count; l++) {
        if (l < first || l - first >= layers)
            XC_TRY(xc_job_note_idle(job, array->layers[l].ptr, array->layers[l].buffer));
    }
    return XCOPY_OK;
}

static xcopy_status locate_sides(xc_job *job, xc_step *step, const xcopy_dma_params *p)
{
    xcopy_dma_work *work = &step->request.dma;
    step->address_count = (size_t)work->layers * 2;
    step->bases = xc_arena_take(&job->arena, step->address_count, sizeof *step->bases);
    uint8_t **table = xc_arena_take(&job->arena, step->address_count, sizeof *table);
    if (!step->bases || !table)
        return xc_no_memory();
    xc_dma_attach(work, table);
    XC_TRY(locate_side(job, step, p, false, table));
    XC_TRY(locate_side(job, step, p, true, table));
    XC_TRY(note_idle_layers(job, &p->src, p->src_layer, work->layers));
    XC_TRY(note_idle_layers(job, &p->dst, p->dst_layer, work->layers));

    xc_shape written;
    xc_shape_of_rows(&written, table[work->layers], work->length, work->dst.count, work->dst.stride,
                     work->layers, p->dst.layer_stride);
    if (!p->dst.layers && xc_shape_overlaps_itself(&written))
        return xc_fail(XCOPY_ERR_OVERLAP, "dst: the layers overlap at layer_stride %" PRIu64,
                       p->dst.layer_stride);
    return XCOPY_OK;
}

XC_HOT_PATH static xcopy_status build(xc_job *job, const void *params, size_t unused)
{
    (void)unused;
    xcopy_dma_params p;
    xcopy_list_view live_count;
    XC_TRY(xc_sized_read(&p, sizeof p, params, "params"));
    XC_TRY(xc_flags_check(p.flags, 0, "flags"));
    XC_TRY(xc_count_resolve(job, &p.live_count, &p.count, &live_count));
    if (p.count == 0)
        return XCOPY_OK;

    xc_step *step = xc_job_add_step(job);
    if (!step)
        return xc_no_memory();
    xcopy_dma_work *work = &step->request.dma;
    work->count = p.count;
    work->live_count = live_count;
    XC_TRY(complete_sides(&p, work));
    XC_TRY(locate_sides(job, step, &p));
    return xc_dma_complete(job, &step->request, &p.src_index, &p.dst_index);
}

xcopy_status xcopy_dma(xcopy_context *ctx, const xcopy_dma_params *params, xcopy_queue *queue)
{
    return xc_call(ctx, XCOPY_OP_DMA, build, params, 1, queue);
}

xcopy_status xcopy_plan_dma(xcopy_context *ctx, const xcopy_dma_params *params, xcopy_queue *queue,
                            xcopy_plan **plan)
{
    return xc_plan_create(ctx, XCOPY_OP_DMA, build, params, 1, queue, plan);
}
