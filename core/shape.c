#include "shape.h"

#define ROWS_COMPARED_MAX 65536

/* A shape in signed numbers, its axes ordered by pitch. An axis of extent 1 has the pitch 0. */
typedef struct axis {
    int64_t extent, pitch;
} axis;

typedef struct grid {
    int64_t start, width;
    axis inner, outer;
} grid;

static axis axis_of(uint64_t extent, uint64_t pitch)
{
    return extent > 1 && pitch ? (axis){(int64_t)extent, (int64_t)pitch} : (axis){1, 0};
}

static grid grid_of(const xc_shape *s)
{
    const axis rows = axis_of(s->height, s->row_pitch), slices = axis_of(s->depth, s->slice_pitch);
    const bool nested = rows.pitch <= slices.pitch;
    return (grid){(int64_t)(uintptr_t)s->start, (int64_t)s->width, nested ? rows : slices,
                  nested ? slices : rows};
}

static int64_t axis_reach(axis a)
{
    return (a.extent - 1) * a.pitch;
}

/* The first step along an axis at which an item of `width` bytes ends after byte `low`. */
static int64_t first_past(axis a, int64_t width, int64_t low)
{
    if (low < width)
        return 0;
    return a.pitch ? (low - width) / a.pitch + 1 : a.extent;
}

/* Whether the grid has a byte from `low` up to `high`. */
static bool grid_meets(const grid *g, int64_t low, int64_t high)
{
    low -= g->start;
    high -= g->start;
    const int64_t slice = axis_reach(g->inner) + g->width;
    for (int64_t z = first_past(g->outer, slice, low);
         z < g->outer.extent && z * g->outer.pitch < high; z++) {
        const int64_t at = z * g->outer.pitch;
        const int64_t y = first_past(g->inner, g->width, low - at);
        if (y < g->inner.extent && at + y * g->inner.pitch < high)
            return true;
    }
    return false;
}

/* Extends an axis backwards by another of the same pitch: every distance between two steps. */
static void axis_subtract(axis *from, axis other, int64_t *start)
{
    *start -= axis_reach(other);
    from->extent += other.extent - 1;
    from->pitch |= other.pitch;
}

static bool axes_agree(axis a, axis b)
{
    return a.pitch == b.pitch || !a.pitch || !b.pitch;
}

/* With equal pitches, two grids meet if the first row of one meets their difference. */
static bool aligned_grids_meet(const grid *a, grid b)
{
    axis_subtract(&b.inner, a->inner, &b.start);
    axis_subtract(&b.outer, a->outer, &b.start);
    return grid_meets(&b, a->start, a->start + a->width);
}

bool xc_shape_overlaps_itself(const xc_shape *s)
{
    if ((s->height > 1 && s->row_pitch < s->width) || (s->depth > 1 && s->slice_pitch < s->width))
        return true;
    grid first = grid_of(s), rest = first;
    if (first.outer.extent == 1 || first.outer.pitch >= axis_reach(first.inner) + first.width)
        return false;
    first.outer.extent = 1;
    rest.outer.extent--;
    rest.start += rest.outer.pitch;
    return aligned_grids_meet(&first, rest);
}

/* The grid with the gaps inside each slice filled in. */
static grid solid(grid g)
{
    g.width += axis_reach(g.inner);
    g.inner = (axis){1, 0};
    return g;
}

static uint64_t row_count(const grid *g)
{
    return xc_mul((uint64_t)g->inner.extent, (uint64_t)g->outer.extent);
}

static bool rows_meet(const grid *few, const grid *other)
{
    if (row_count(few) > ROWS_COMPARED_MAX)
        return false;
    for (int64_t z = 0; z < few->outer.extent; z++) {
        for (int64_t y = 0; y < few->inner.extent; y++) {
            const int64_t row = few->start + z * few->outer.pitch + y * few->inner.pitch;
            if (grid_meets(other, row, row + few->width))
                return true;
        }
    }
    return false;
}

bool xc_shapes_overlap(const xc_shape *a, const xc_shape *b)
{
    if (!xc_spans_meet(a, b))
        return false;

    const grid ga = grid_of(a), gb = grid_of(b);
    if (axes_agree(ga.outer, gb.outer)) {
        if (axes_agree(ga.inner, gb.inner))
            return aligned_grids_meet(&ga, gb);
        const grid slices = solid(ga);
        if (!aligned_grids_meet(&slices, solid(gb)))
            return false;
    }
    return row_count(&ga) <= row_count(&gb) ? rows_meet(&ga, &gb) : rows_meet(&gb, &ga);
}
