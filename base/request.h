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

xc_lists xc_request_lists(const xcopy_request *request);

/* False if xc_request_lists() would find none, so that a small copy need not call it. */
static inline bool xc_may_have_lists(const xcopy_request *request)
{
    return request->op != XCOPY_OP_MEMCPY3D;
}

/* Fills in what rules match, `run` to `count`, for a request in the form of views. */
void xc_views_measure(xcopy_request *request);

#endif
