/* dma cases. */
#include "trial.h"

typedef struct elements {
    cf_side side;
    xcopy_buffer_array array;
    cf_grid *layers; /* rows are elements */
    uint64_t first;  /* the least index that its list uses */
    cf_list index;
} elements;

typedef struct dma {
    elements src, dst;
    cf_list live;
    uint64_t choices; /* elements that each list picks from */
    uint32_t *order;
    xcopy_dma_params params;
} dma;

static elements lay(cf_trial *t, const char *name, const cf_side *side, uint64_t count)
{
    const uint64_t size = side->x + t->c.width + side->y, stride = size + side->gap;
    const uint64_t span = cf_times(t, count - 1, stride) + size;
    const uint64_t pitch = count * stride + side->slice_gap, layers = side->z + t->c.depth;
    if (layers > XCOPY_MAX_LAYERS)
        cf_end(t, CF_TOO_BIG, "the case has too many layers");
    elements e = {
        .side = *side,
        .array = {.element_size = size,
                  .stride = cf_or_default(t, stride, size),
                  .count = count,
                  .layer_count = layers},
        .layers = cf_notes(t, layers, sizeof *e.layers),
    };
    cf_block *all = side->layout == 2
                        ? NULL
                        : cf_payload_add(t, name, side, cf_times(t, layers - 1, pitch) + span);
    xcopy_layer *table = cf_notes(t, layers, sizeof *table);
    for (uint64_t l = 0; l < layers; l++) {
        cf_block *block = all ? all : cf_payload_add(t, name, side, span);
        const uint64_t offset = !all ? 0 : (side->layout ? layers - 1 - l : l) * pitch;
        e.layers[l] = (cf_grid){block, offset, stride};
        table[l] = (xcopy_layer){block->ptr, block->buffer, offset};
    }
    if (side->layout) {
        e.array.layers = table;
    } else {
        e.array.ptr = table->ptr;
        e.array.buffer = table->buffer;
        e.array.layer_stride = cf_or_default(t, pitch, count * stride);
    }
    cf_describe(t,
                "; %s has %" PRIu64 " layers of %" PRIu64 " elements of %" PRIu64
                " bytes, stride %" PRIu64 ", from %p",
                name, layers, count, size, stride, (void *)e.layers->block->live);
    return e;
}

static void build(cf_trial *t)
{
    const cf_case *c = &t->c;
    dma *d = t->request = cf_notes(t, 1, sizeof *d);
    d->choices = c->count + c->height - 1;
    d->order = cf_notes(t, d->choices, sizeof *d->order);
    cf_describe(t, "%" PRIu64 " entries of %" PRIu64 " bytes in %" PRIu64 " layers", c->count,
                c->width, c->depth);
    d->src = lay(t, "the source", &c->src, d->choices * (1 + c->shared));
    d->dst = c->shared ? d->src : lay(t, "the destination", &c->dst, d->choices);
    d->dst.first = c->shared * d->choices;
    d->src.index = cf_list_add(t, "src_index", c->src.list, c->src.wide, c->count);
    d->dst.index =
        cf_list_add(t, "dst_index", xc_max(c->dst.list, c->shared), c->dst.wide, c->count);
    d->live = cf_list_add(t, "live_count", c->live, c->dst.wide, 1);

    const cf_side *src = &d->src.side, *dst = &d->dst.side;
    d->params =
        *xcopy_dma_params(.src = d->src.array, .dst = d->dst.array, .count = c->count,
                          .src_index = d->src.index.name, .dst_index = d->dst.index.name,
                          .live_count = d->live.name, .src_offset = src->x, .dst_offset = dst->x,
                          .length = cf_or_default(t, c->width, c->width + src->y + dst->y),
                          .src_layer = (uint32_t)src->z, .dst_layer = (uint32_t)dst->z,
                          .layer_count = (uint32_t)cf_or_default(t, c->depth, c->depth));
}

/* Puts 0 to n - 1 in the given order. */
static void arrange(uint32_t *values, uint64_t n, uint64_t order, uint64_t *r)
{
    const uint64_t evens = (n + 1) / 2;
    for (uint64_t i = 0, run_end = 0, next = 0; i < n; i++) {
        uint64_t value = i;
        if (order == CF_DESCENDING) {
            value = n - 1 - i;
        } else if (order == CF_STRIDED) {
            value = i < evens ? 2 * i : 2 * (i - evens) + 1;
        } else if (order == CF_RUNS) {
            if (i == run_end) {
                run_end = xc_min(n, i + 1 + cf_random(r, 2 + n / 4));
                next = n - run_end;
            }
            value = next++;
        } else if (order != CF_ASCENDING) {
            const uint64_t other = cf_random(r, i + 1);
            values[i] = values[other];
            values[other] = (uint32_t)i;
            continue;
        }
        values[i] = (uint32_t)value;
    }
}

static void draw_list(cf_trial *t, dma *d, const elements *e, uint64_t order, bool echoes)
{
    if (!e->index.block)
        return;
    uint64_t r = cf_list_seed(t, &e->index, e == &d->src ? 1 : 2);
    arrange(d->order, d->choices, order, &r);
    for (uint64_t i = 0; i < t->c.count; i++) {
        if (echoes && i % 3 == 2)
            d->order[i] = d->order[i - 1];
        else if (order == CF_REPEATED && e == &d->src)
            d->order[i] = (uint32_t)cf_random(&r, 1 + d->choices / 4);
        cf_list_set(&e->index, i, (int64_t)(e->first + d->order[i]));
    }
    cf_list_skip(t, &e->index, &r);
}

static void draw(cf_trial *t)
{
    dma *d = t->request;
    /* Of two entries that write one element either may win, so both have the same source. */
    const bool echoes = t->c.dst.order == CF_REPEATED && d->src.index.block && d->dst.index.block;
    draw_list(t, d, &d->src, t->c.src.order, echoes);
    draw_list(t, d, &d->dst, t->c.dst.order, echoes);
    const elements *spoilt =
        d->src.index.device && (!d->dst.index.device || t->c.seed % 2) ? &d->src : &d->dst;
    cf_list_spoil(t, &spoilt->index, spoilt->array.count);
    cf_live_draw(t, &d->live);
}

static xcopy_status submit(cf_trial *t, xcopy_plan **plan)
{
    const dma *d = t->request;
    return plan ? xcopy_plan_dma(t->rig->ctx, &d->params, t->queue, plan)
                : xcopy_dma(t->rig->ctx, &d->params, t->queue);
}

static uint8_t *range_of(const elements *e, int64_t index, uint64_t layer)
{
    return cf_grid_row(&e->layers[e->side.z + layer], (uint64_t)index, 0) + e->side.x;
}

static void reference(cf_trial *t)
{
    const dma *d = t->request;
    const uint64_t live = cf_live_count(t, &d->live), length = t->c.width;
    for (uint64_t i = 0; i < live; i++) {
        const int64_t from = cf_list_get(&d->src.index, i, (int64_t)i);
        const int64_t to = cf_list_get(&d->dst.index, i, (int64_t)i);
        if (from == -1 || to == -1)
            continue;
        if ((uint64_t)from >= d->src.array.count || (uint64_t)to >= d->dst.array.count) {
            cf_fault_note(t, (int64_t)i);
            continue;
        }
        for (uint64_t layer = 0; layer < t->c.depth; layer++) {
            const uint8_t *src = range_of(&d->src, from, layer);
            uint8_t *dst = range_of(&d->dst, to, layer);
            for (uint64_t x = 0; x < length; x++)
                dst[x] = src[x];
        }
        t->moved = true;
    }
}

const cf_operation cf_dma = {build, draw, submit, reference};
