#include "list.h"

#include "error.h"

static xcopy_status resolve(xc_job *job, const xcopy_list *list, uint64_t values,
                            xcopy_list_view *view)
{
    XC_TRY(xc_flags_check(list->flags, XCOPY_LIST_INT64 | XCOPY_LIST_DEVICE, "flags"));
    const uint32_t width = list->flags & XCOPY_LIST_INT64 ? 8 : 4;
    *view = (xcopy_list_view){.ptr = list->ptr, .width = width, .place = XC_PAGEABLE};
    if (!list->ptr)
        return XCOPY_OK;
    if ((uintptr_t)list->ptr & (width - 1))
        return xc_fail(XCOPY_ERR_INVALID, "%p is not aligned to its %u-byte values", list->ptr,
                       width);

    xc_located located;
    XC_TRY(xc_locate(&job->locator, list->ptr, NULL, 0, values * width, &located));
    const bool marked = list->flags & XCOPY_LIST_DEVICE;
    if (marked && located.place.kind == XCOPY_KIND_HOST)
        return xc_fail(XCOPY_ERR_INVALID,
                       "a GPU cannot read pageable memory: pin it, or drop XCOPY_LIST_DEVICE");
    if (marked || located.place.kind == XCOPY_KIND_DEVICE)
        view->place = located.place;
    else if (job->planning)
        view->ptr = xc_arena_copy(&job->arena, list->ptr, values, width);
    return view->ptr ? XCOPY_OK : xc_no_memory();
}

xcopy_status xc_list_resolve(xc_job *job, const xcopy_list *list, uint64_t values, const char *name,
                             xcopy_list_view *view)
{
    const xcopy_status status = resolve(job, list, values, view);
    return status == XCOPY_OK ? status : xc_prefix(status, "%s: ", name);
}

xcopy_status xc_count_resolve(xc_job *job, const xcopy_list *live_count, uint64_t *count,
                              xcopy_list_view *view)
{
    if (*count > XCOPY_MAX_ENTRIES)
        return xc_fail(XCOPY_ERR_RANGE, "count is %" PRIu64 ", above the limit of %d", *count,
                       XCOPY_MAX_ENTRIES);
    XC_TRY(xc_list_resolve(job, live_count, 1, "live_count", view));
    if (!view->ptr || !xc_list_known(view))
        return XCOPY_OK;
    const int64_t live = xc_list_value(view, 0);
    if (live < 0 || (uint64_t)live > *count)
        return xc_fail(XCOPY_ERR_RANGE, "live_count is %" PRId64 ", outside 0 to %" PRIu64, live,
                       *count);
    *count = (uint64_t)live;
    view->ptr = NULL;
    return XCOPY_OK;
}

/*
 * Lists run to millions of entries, so they are screened a block at a time with no branch: a
 * value is bad if v + 1 or last - v is negative, and a block's sign bits are gathered by OR.
 */
#define BLOCK 64

static bool block_is_good(const xcopy_list_view *view, uint64_t first, uint64_t bound)
{
    if (view->width == 8) {
        const uint64_t *values = (const uint64_t *)view->ptr + first;
        uint64_t signs = 0;
        for (int i = 0; i < BLOCK; i++)
            signs |= (values[i] + 1) | (bound - 1 - values[i]);
        return signs >> 63 == 0;
    }
    const uint32_t *values = (const uint32_t *)view->ptr + first;
    const uint32_t last = (uint32_t)xc_min(bound, INT32_MAX) - 1;
    uint32_t signs = 0;
    for (int i = 0; i < BLOCK; i++)
        signs |= (values[i] + 1) | (last - values[i]);
    return signs >> 31 == 0;
}

xcopy_status xc_list_check(const xcopy_list_view *view, uint64_t count, uint64_t bound,
                           const xcopy_list_view *partner, const char *name)
{
    if (!view->ptr || !xc_list_known(view))
        return XCOPY_OK;
    for (uint64_t first = 0; first < count; first += BLOCK) {
        if (count - first >= BLOCK && block_is_good(view, first, bound))
            continue;
        for (uint64_t i = first; i < xc_min(first + BLOCK, count); i++) {
            const int64_t value = xc_list_value(view, i);
            if (value == -1 || (uint64_t)value < bound ||
                (partner && xc_list_known(partner) && xc_list_value(partner, i) == -1))
                continue;
            return xc_fail(XCOPY_ERR_RANGE,
                           "entry %" PRIu64 ": %s is %" PRId64 ", and there are only %" PRIu64
                           " to choose from",
                           i, name, value, bound);
        }
    }
    return XCOPY_OK;
}
