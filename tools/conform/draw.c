/* Where cases come from: fixed shapes on every pair of memories, and seeded random ones. */
#include "case.h"

#include <stdlib.h>

uint64_t cf_random(uint64_t *state, uint64_t bound)
{
    *state += 0x9e3779b97f4a7c15u;
    uint64_t mixed = (*state ^ *state >> 32) * 0xd6e8feb86659fd93u;
    mixed = (mixed ^ mixed >> 32) * 0xd6e8feb86659fd93u;
    return (mixed ^ mixed >> 32) % xc_max(bound, 1);
}

#define LISTS "src.list=host src.order=shuffled dst.list=host dst.order=shuffled "
#define FRAME "image_width=70 image_height=45 "

static const char *const fixed[] = {
    "op=memcpy3d",
    "op=memcpy3d width=70001 src.offset=1 dst.offset=6",
    "op=memcpy3d width=8 height=3 depth=2 src.gap=8 src.slice_gap=2 dst.gap=8 dst.slice_gap=2",
    "op=memcpy3d width=4 height=5000 pixel=4 src.gap=12",
    "op=memcpy3d width=1920 height=40 pixel=16 src.offset=3 dst.gap=128 mode=rebased",
    "op=memcpy3d width=64 height=9 depth=7 pixel=8 src.x=16 src.y=2 dst.z=1 dst.gap=3 stalled=1",
    "op=memcpy3d width=24 height=6 depth=5 count=26 ragged=1 src.gap=40 mode=graph",
    "op=array_map width=300 height=200 pixel=4 count=6",
    "op=array_map width=512 height=512 depth=2 pixel=4 count=6 src.array=layered src.level=9",
    "op=dma width=4096 count=40 height=9 src.list=host src.order=runs stalled=1",
    "op=dma width=576 count=12 height=4 depth=80 src.layout=1 " LISTS "mode=rebased",
    "op=dma width=7 count=3000 src.x=2 dst.y=3 skips=1 " LISTS "dst.wide=1",
    "op=dma width=64 count=200 src.list=device dst.list=device live=device mode=graph",
    "op=dma width=64 count=200 dst.list=device dst.order=shuffled bad=1",
    "op=gather " FRAME "width=16 height=16 count=40 pixel=3 stalled=1",
    "op=gather " FRAME "width=20 height=9 count=30 pixel=4 spread=edges",
    "op=gather " FRAME "width=90 height=50 count=9 spread=far padding=reflect mode=graph",
    "op=gather " FRAME "width=9 height=7 count=20 planes=2 shift_x=1 shift_y=1 spread=edges "
    "padding=edge mode=rebased",
    "op=scatter " FRAME "width=16 height=16 count=20 pixel=3 spread=edges stalled=1",
    "op=scatter " FRAME "width=8 height=8 count=30 images=3 ragged=1 src.list=device "
    "dst.list=device skips=1 bad=1",
};

/* The memories, then an array on the host and one on the GPU. */
enum {
    HOST_ARRAY = CF_MEMORIES,
    GPU_ARRAY,
    PLACES,
};

static bool has(uint32_t set, uint64_t member)
{
    return set >> member & 1;
}

static bool may_be_array(uint64_t op, bool src)
{
    return op == CF_MEMCPY3D || (op != CF_DMA && src == (op != CF_SCATTER));
}

static bool put(const cf_menu *menu, uint64_t op, bool src, uint64_t place, cf_side *side)
{
    const bool array = place >= HOST_ARRAY;
    side->memory = !array ? place : place == HOST_ARRAY ? CF_HOST : CF_DEVICE;
    if (array && !side->array)
        side->array = CF_2D;
    if (op == CF_ARRAY_MAP && !(src ? array : place == CF_HOST))
        return false;
    return has(menu->memories, side->memory) && (!array || may_be_array(op, src));
}

/* Finds the nth that the menu allows, in an order that spreads even a few over all the shapes. */
static bool draw_fixed(const cf_menu *menu, uint64_t nth, cf_case *found)
{
    static _Thread_local cf_case shapes[CF_COUNT(fixed)];
    static _Thread_local bool parsed;
    for (size_t i = 0; !parsed && i < CF_COUNT(fixed); i++)
        if (cf_case_parse(fixed[i], &shapes[i]) != XCOPY_OK)
            abort();
    parsed = true;

    const uint64_t total = CF_COUNT(fixed) * PLACES * PLACES;
    for (uint64_t i = 0; i < total && nth < total; i++) {
        const uint64_t n = i * 1009 % total, pair = n / CF_COUNT(fixed);
        cf_case c = shapes[n % CF_COUNT(fixed)];
        if (has(menu->ops, c.op) && put(menu, c.op, true, pair / PLACES, &c.src) &&
            put(menu, c.op, false, pair % PLACES, &c.dst) && nth-- == 0) {
            *found = c;
            return true;
        }
    }
    return false;
}

static bool one_in(uint64_t *r, uint64_t n)
{
    return cf_random(r, n) == 0;
}

/* Picks a position by weight, among those in `allowed`. */
static uint64_t weighted(uint64_t *r, const uint8_t *weights, size_t count, uint32_t allowed)
{
    for (;;) {
        const uint64_t pick = cf_random(r, count);
        if (has(allowed, pick) && cf_random(r, 16) < weights[pick])
            return pick;
    }
}
#define WEIGHTED(r, allowed, ...)                                                                  \
    weighted(r, (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__}), allowed)

/* 1 to `max`, with every magnitude as likely, and often on or beside a power of two. */
static uint64_t extent(uint64_t *r, uint64_t max)
{
    const uint64_t power = 1ull << cf_random(r, 64 - (uint64_t)__builtin_clzll(max | 1));
    const uint64_t style = cf_random(r, 6);
    const uint64_t value = style < 2    ? power
                           : style == 2 ? power - 1 + 2 * cf_random(r, 2)
                                        : power + cf_random(r, power);
    return xc_max(xc_min(value, max), 1);
}

static uint64_t often_zero(uint64_t *r, uint64_t max)
{
    return one_in(r, 2) ? 0 : extent(r, max);
}

static void draw_side(const cf_menu *menu, uint64_t *r, uint64_t op, bool src, cf_side *side)
{
    side->memory = WEIGHTED(r, menu->memories, 7, 7, 14, 1, 2);
    if (may_be_array(op, src) && (op == CF_ARRAY_MAP || one_in(r, 4))) {
        side->array = WEIGHTED(r, ~0u, 0, 1, 6, 4, 4);
        side->backing = WEIGHTED(r, ~0u, 14, 3, 1);
        side->level = one_in(r, 3) ? extent(r, 2) : 0;
    }
    side->buffer = one_in(r, 4);
    side->offset = often_zero(r, 255);
    side->x = one_in(r, 3) ? extent(r, 64) : 0;
    side->y = one_in(r, 3) ? extent(r, 4) : 0;
    side->z = one_in(r, 3) ? extent(r, 2) : 0;
    side->gap = often_zero(r, one_in(r, 8) ? 4096 : 64);
    side->slice_gap = one_in(r, 3) ? extent(r, 256) : 0;
    side->layout = WEIGHTED(r, ~0u, 10, op == CF_MEMCPY3D ? 1 : 5, op == CF_DMA ? 2 : 0);
    if (op == CF_MEMCPY3D || op == CF_ARRAY_MAP)
        return;
    side->list = WEIGHTED(r, ~0u, 4, 10, 1, 4, 1);
    side->wide = one_in(r, 2);
    side->order = WEIGHTED(r, ~0u, 1, 3, 4, 1, 1, 1);
}

/* Backends keep their fastest paths for requests in which everything is a multiple of `unit`. */
static void align_side(cf_side *side, uint64_t unit)
{
    uint64_t *const sizes[] = {&side->offset, &side->x, &side->gap, &side->slice_gap};
    for (size_t i = 0; i < CF_COUNT(sizes); i++)
        *sizes[i] = xc_round_up(*sizes[i], unit);
    side->offset %= 256;
}

static void draw_boxes(uint64_t *r, uint64_t bytes, cf_case *c)
{
    c->count = one_in(r, 4) ? extent(r, xc_min(bytes / 8, 3000)) : 1;
    c->ragged = c->count > 1 ? WEIGHTED(r, ~0u, 3, 4, 1) : 0;
    c->shared = one_in(r, 12);
    bytes /= c->count;
    c->width = extent(r, one_in(r, 4) ? bytes : xc_min(bytes, 8192));
    if (c->src.array == CF_1D || c->dst.array == CF_1D) {
        c->src.y = c->src.z = c->dst.y = c->dst.z = 0;
        return;
    }
    const uint64_t rows = xc_max(bytes / c->width, 1);
    c->depth = one_in(r, 2) ? extent(r, rows) : 1;
    c->height = rows / c->depth - cf_random(r, rows / c->depth / 2);
}

static void draw_mapping(uint64_t *r, cf_case *c)
{
    const bool volume = c->src.array == CF_3D;
    c->width = 1 + cf_random(r, (volume ? 160 : 1800) / (volume ? 1 + c->pixel / 4 : c->pixel));
    c->height = 1 + cf_random(r, volume ? 80 : 700);
    c->depth = 1 + cf_random(r, volume ? 70 : 3);
    c->src.level = often_zero(r, 10);
    c->src.backing = one_in(r, 8) ? CF_DEFERRED : CF_SPARSE;
    c->count = 2 + cf_random(r, 6);
    c->dst = (cf_side){0};
}

/* Of blocks or tile rows in one case. A backend may make a driver call for each. */
enum {
    MOST_PIECES = 1 << 16
};

static void draw_dma(uint64_t *r, uint64_t bytes, cf_case *c)
{
    c->depth = one_in(r, 2) ? extent(r, one_in(r, 8) ? XCOPY_MAX_LAYERS - 2 : 80) : 1;
    bytes = xc_max(bytes / c->depth, 1);
    c->width = extent(r, bytes);
    c->count = bytes / c->width - cf_random(r, bytes / c->width / 2);
    c->count = xc_min(c->count, MOST_PIECES / c->depth);
    c->height = often_zero(r, c->count);
    c->shared = one_in(r, 10);
    c->src.y *= one_in(r, 2);
    c->dst.y *= one_in(r, 2);
}

static void draw_tiles(uint64_t *r, uint64_t bytes, cf_case *c)
{
    c->pixel = one_in(r, 2) ? 1 + cf_random(r, 4) : 1 + cf_random(r, XCOPY_MAX_PIXEL);
    c->planes = WEIGHTED(r, ~0u, 0, 12, 3, 2, 1);
    c->shift_x = c->planes > 1 ? cf_random(r, 3) : 0;
    c->shift_y = c->planes > 1 ? cf_random(r, 3) : 0;
    const uint64_t pixels = xc_max(bytes / c->pixel / c->planes, 4);
    c->width = extent(r, xc_min(pixels, 2100));
    c->height = extent(r, xc_min(pixels / c->width, 1100));
    c->count = xc_max(xc_min(pixels / c->width, MOST_PIECES) / c->height, 1);
    c->images = one_in(r, 4) ? extent(r, c->src.array || c->dst.array ? 3 : 70) : 1;
    c->ragged = one_in(r, 2);
    c->spread = WEIGHTED(r, ~0u, 4, 6, 2, 2);
    const bool roomy = c->spread == CF_INSIDE || one_in(r, 2);
    c->image_width = roomy * c->width + extent(r, 300);
    c->image_height = roomy * c->height + extent(r, 200);
    c->padding = cf_random(r, XCOPY_PAD_WRAP + 1);
    c->yx = one_in(r, 3);
}

static cf_case draw_random(const cf_menu *menu, uint64_t *r)
{
    cf_case c = {.op = WEIGHTED(r, menu->ops, 12, 1, 9, 8, 5)};
    c.mode = WEIGHTED(r, ~0u, 14, 2, 3, 2, 1);
    c.queue = WEIGHTED(r, ~0u, 16, 3, 2, 2, 1);
    c.stalled = one_in(r, 8);
    c.seed = cf_random(r, UINT32_MAX);
    c.pixel = 1u << cf_random(r, 5);
    draw_side(menu, r, c.op, true, &c.src);
    draw_side(menu, r, c.op, false, &c.dst);

    /* Most are small. A few reach the paths that use threads, many blocks or several chunks. */
    const uint64_t large = menu->bytes / 4;
    const uint64_t bytes = one_in(r, 40) ? large / extent(r, 8) : 8 + extent(r, large / 128);
    if (c.op == CF_MEMCPY3D) {
        draw_boxes(r, bytes, &c);
    } else if (c.op == CF_ARRAY_MAP) {
        draw_mapping(r, &c);
    } else {
        (c.op == CF_DMA ? draw_dma : draw_tiles)(r, bytes, &c);
        c.skips = one_in(r, 4);
        c.live = WEIGHTED(r, ~0u, 16, 1, 0, 2, 1);
        c.bad = WEIGHTED(r, ~0u, 8, 3, 1);
    }
    if (one_in(r, 3) && c.op != CF_ARRAY_MAP) {
        const uint64_t unit = one_in(r, 2) ? 16 : 2u << cf_random(r, 7);
        align_side(&c.src, unit);
        align_side(&c.dst, unit);
        c.width = c.width < unit ? c.width : c.width / unit * unit;
    }
    return c;
}

cf_case cf_case_draw(const cf_menu *menu, uint64_t seed, uint64_t index)
{
    cf_case c;
    if (index % 3 != 0 || !draw_fixed(menu, index / 3, &c)) {
        uint64_t r = cf_random(&seed, UINT64_MAX) + index;
        r = cf_random(&r, UINT64_MAX);
        c = draw_random(menu, &r);
    }
    if (menu->no_graphs && c.mode >= CF_GRAPH)
        c.mode = CF_PLAN;
    return c;
}
