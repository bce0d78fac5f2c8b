/* What can be asked of any request, whatever its operation and form. */
#ifndef XCOPY_BASE_REQUEST_H
#define XCOPY_BASE_REQUEST_H

#include <xcopy/request.h>

#include "base/pair.h"

#define XC_FORMS (XCOPY_FORM_VIEWS | XCOPY_FORM_FILL)

/* The forms whose work is elements, not bytes. */
#define XC_ELEMENT_FORMS (XCOPY_FORM_CONVERT | XCOPY_FORM_PATCHES)

static inline bool xc_has_views(const xcopy_request *request)
{
    return request->flags & XCOPY_FORM_VIEWS;
}

static inline bool xc_has_patches(const xcopy_request *request)
{
    return request->flags & XCOPY_FORM_PATCHES;
}

/* It is as constant as the request. */
static inline xcopy_place *xc_place_at(const xcopy_request *request, xc_end end)
{
    return (xcopy_place *)(end == XC_DST ? &request->dst : &request->src);
}

/* A request's lists, set or not. They point into the request, and are as constant as it is. */
#define XC_MAX_LISTS 4
typedef struct xc_lists {
    size_t count;    /* 0 for an operation that has none; else the last is the live count */
    uint64_t *bound; /* the entries, of which the live count lets some run */
    struct {
        xcopy_list_view *view;
        uint32_t per_entry; /* values; 0 for the live count, which is one in all */
    } list[XC_MAX_LISTS];
} xc_lists;

static inline xc_lists xc_request_lists(const xcopy_request *request)
{
    xcopy_request *r = (xcopy_request *)request;
    if (r->op == XCOPY_OP_DMA && xc_has_views(r)) {
        xcopy_view_work *w = &r->views;
        return (xc_lists){3, &w->count, {{&w->src_index, 1}, {&w->dst_index, 1}, {&w->live_count}}};
    }
    if (r->op == XCOPY_OP_DMA) {
        xcopy_dma_work *w = &r->dma;
        return (xc_lists){3, &w->count, {{&w->src.index, 1}, {&w->dst.index, 1}, {&w->live_count}}};
    }
    if (xc_has_patches(r)) {
        xcopy_patch_work *w = &r->patches;
        const uint32_t each = w->format->dimensions;
        return (xc_lists){
            4,
            &w->count,
            {{&w->origins, each}, {&w->sizes, each}, {&w->image_index, 1}, {&w->live_count}}};
    }
    if (r->op == XCOPY_OP_GATHER_SCATTER) {
        xcopy_tile_work *w = &r->gather_scatter;
        return (xc_lists){3, &w->count, {{&w->origins, 2}, {&w->image_index, 1}, {&w->live_count}}};
    }
    return (xc_lists){0};
}

/* Fills in what rules match, `run` to `count`, for a request in the form of views. */
void xc_views_measure(xcopy_request *request);

#endif
