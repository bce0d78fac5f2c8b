/*
 * The driver charges for each entry of a map list, whatever its size. So tiles are joined into
 * rows, rows into slabs and slabs into boxes, wherever the pool has them in that same order.
 */
#include <stdlib.h>

#include "piece.h"

#define ORDER_BY(a, b, field)                                                                      \
    if ((a)->field != (b)->field)                                                                  \
    return (a)->field < (b)->field ? -1 : 1

/* Orders pieces so that those that could join along an axis are together. */
static int compare_across(const xc_piece *a, const xc_piece *b, int axis)
{
    if (a->array != b->array)
        return (uintptr_t)a->array < (uintptr_t)b->array ? -1 : 1;
    ORDER_BY(a, b, part);
    ORDER_BY(a, b, layer);
    ORDER_BY(a, b, level);
    for (int other = 2; other >= 0; other--) {
        if (other == axis)
            continue;
        ORDER_BY(a, b, at[other]);
        ORDER_BY(a, b, size[other]);
    }
    return 0;
}

static int compare_along(const void *left, const void *right, void *arg)
{
    const xc_piece *a = left, *b = right;
    const int axis = *(const int *)arg, across = compare_across(a, b, axis);
    if (across)
        return across;
    ORDER_BY(a, b, at[axis]);
    ORDER_BY(a, b, order);
    return 0;
}

static bool continues(const xc_piece *a, const xc_piece *b, int axis)
{
    return compare_across(a, b, axis) == 0 && a->at[axis] + a->size[axis] == b->at[axis] &&
           a->chunk == b->chunk && (!a->chunk || a->pool_tile + xc_piece_tiles(a) == b->pool_tile);
}

static bool overruled(const xc_piece *a, const xc_piece *next, int axis)
{
    return a->at[axis] == next->at[axis] && compare_across(a, next, axis) == 0;
}

size_t xc_pieces_merge(xc_piece *pieces, size_t count)
{
    for (int axis = 0; axis < 3 && count > 1; axis++) {
        qsort_r(pieces, count, sizeof *pieces, compare_along, &axis);
        size_t kept = 0;
        for (size_t i = 0; i < count; i++) {
            if (i + 1 < count && overruled(&pieces[i], &pieces[i + 1], axis))
                continue;
            if (kept && continues(&pieces[kept - 1], &pieces[i], axis))
                pieces[kept - 1].size[axis] += pieces[i].size[axis];
            else
                pieces[kept++] = pieces[i];
        }
        count = kept;
    }
    return count;
}
