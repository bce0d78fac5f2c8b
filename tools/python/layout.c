/* Reduces a copy between views of any rank to runs of bytes, and finds overlaps among them. */
#include "native.h"

/* How many partial sums the search for a shared byte may try. Slices of one array need few. */
#define SEARCH_STEPS (1 << 20)

static void insert_axis(xc_layout *layout, xc_axis axis)
{
    /* Walking both sides backwards copies the same bytes. */
    if (axis.dst < 0) {
        layout->dst += (axis.extent - 1) * axis.dst;
        layout->src += (axis.extent - 1) * axis.src;
        axis = (xc_axis){axis.extent, -axis.dst, -axis.src};
    }
    int at = layout->count++;
    for (; at > 0 && layout->axes[at - 1].dst > axis.dst; at--)
        layout->axes[at] = layout->axes[at - 1];
    layout->axes[at] = axis;
}

static void merge_axes(xc_layout *layout)
{
    int kept = 0;
    for (int i = 0; i < layout->count; i++) {
        const xc_axis axis = layout->axes[i];
        xc_axis *inner = kept ? &layout->axes[kept - 1] : NULL;
        if (!inner && axis.dst == layout->width && axis.src == layout->width)
            layout->width *= axis.extent;
        else if (inner && axis.dst == inner->dst * inner->extent &&
                 axis.src == inner->src * inner->extent)
            inner->extent *= axis.extent;
        else
            layout->axes[kept++] = axis;
    }
    layout->count = kept;
}

void xc_layout_make(xc_layout *layout, const xc_view *dst, const xc_view *src, int first_axis)
{
    layout->dst = dst->first;
    layout->src = src->first;
    layout->width = dst->itemsize;
    layout->count = 0;
    for (int i = dst->ndim - 1; i >= first_axis; i--)
        if (dst->axes[i].extent > 1)
            insert_axis(layout,
                        (xc_axis){dst->axes[i].extent, dst->axes[i].stride, src->axes[i].stride});
    merge_axes(layout);
}

int64_t xc_layout_runs(const xc_layout *layout)
{
    int64_t runs = 1;
    for (int i = 0; i < layout->count; i++)
        runs *= layout->axes[i].extent;
    return runs;
}

void xc_layout_locate(const xc_layout *layout, int64_t run, int64_t *dst, int64_t *src)
{
    *dst = layout->dst;
    *src = layout->src;
    for (int i = 0; i < layout->count; i++) {
        const xc_axis *axis = &layout->axes[i];
        const int64_t index = i + 1 < layout->count ? run % axis->extent : run;
        *dst += index * axis->dst;
        *src += index * axis->src;
        if (i + 1 < layout->count)
            run /= axis->extent;
    }
}

bool xc_layout_writes_twice(const xc_layout *layout)
{
    int64_t span = layout->width;
    for (int i = 0; i < layout->count; i++) {
        if (layout->axes[i].dst < span)
            return true;
        span += (layout->axes[i].extent - 1) * layout->axes[i].dst;
    }
    return false;
}

/* The sums of each term's `stride` taken 0 to `most` times. Terms are in falling order. */
typedef struct sums {
    struct term {
        int64_t stride, most;
        int64_t reach; /* the largest sum of this term and those after it */
    } terms[2 * XC_MAX_AXES + 1];
    int count;
    int steps;
} sums;

/* Returns what to add to every sum, since a negative stride is counted from its far end. */
static int64_t add_term(sums *all, int64_t stride, int64_t most)
{
    const int64_t base = stride < 0 ? stride * most : 0;
    stride = llabs(stride);
    int at = 0;
    while (at < all->count && all->terms[at].stride > stride)
        at++;
    if (at < all->count && all->terms[at].stride == stride) {
        all->terms[at].most += most;
    } else if (stride) {
        memmove(&all->terms[at + 1], &all->terms[at], (all->count++ - at) * sizeof *all->terms);
        all->terms[at] = (struct term){stride, most};
    }
    return base;
}

/* Whether the terms from `at` on have a sum from `low` to `high`. */
static bool reaches(sums *all, int at, int64_t low, int64_t high)
{
    const struct term *term = &all->terms[at];
    if (high < 0 || low > term->reach)
        return false;
    if (low <= 0 || --all->steps < 0)
        return true;

    const int64_t needed = low - term[1].reach;
    int64_t times = needed > 0 ? (needed + term->stride - 1) / term->stride : 0;
    for (; times <= term->most && times * term->stride <= high; times++)
        if (reaches(all, at + 1, low - times * term->stride, high - times * term->stride))
            return true;
    return false;
}

/* Two runs share a byte if their starts are less than a width apart. */
bool xc_layout_shares_bytes(const xc_layout *layout, int64_t gap)
{
    sums all;
    all.count = 0;
    all.steps = SEARCH_STEPS;
    int64_t distance = gap + layout->dst - layout->src;
    for (int i = 0; i < layout->count; i++) {
        distance += add_term(&all, layout->axes[i].dst, layout->axes[i].extent - 1);
        distance += add_term(&all, -layout->axes[i].src, layout->axes[i].extent - 1);
    }
    all.terms[all.count] = (struct term){0};
    for (int i = all.count - 1; i >= 0; i--)
        all.terms[i].reach = all.terms[i + 1].reach + all.terms[i].stride * all.terms[i].most;
    return reaches(&all, 0, 1 - layout->width - distance, layout->width - 1 - distance);
}
