/* What the three operations share on the host: sharing work out, and launching it. */
#ifndef XCOPY_CUDA_KERNEL_LAUNCH_H
#define XCOPY_CUDA_KERNEL_LAUNCH_H

#include <xcopy/backend.h>

#include "base/place.h"
#include "base/try.h"
#include "common/split.h"
#include "cuda-kernel/kernels.h"

/*
 * The most tasks in a launch, items in a box or tile, and bytes in a row of a box or an element.
 * A power of two, which the tests lower to reach the code that cuts work up.
 */
#ifndef XC_LAUNCH_LIMIT
#define XC_LAUNCH_LIMIT (1U << 30)
#endif

/* One call of `run` or `prepare`. */
typedef struct xc_kernel_call {
    const xcopy_host *host;
    const xcopy_request *request;
    xcopy_lane *lane;
    uint32_t sms;      /* the most that it may use; 0 for all */
    uint32_t sms_deep; /* the same in the deep kernels for aligned words, which need fewer */
    uint64_t rate;     /* the bytes that it may move in a millisecond; 0 for no limit */
} xc_kernel_call;

/* For memory that kernels can reach, which on the host is pinned. */
static inline bool xc_across_pcie(const xcopy_place *place)
{
    return xc_on_host(place);
}

static inline bool xc_request_crosses_pcie(const xcopy_request *request)
{
    return xc_across_pcie(&request->src) || xc_across_pcie(&request->dst);
}

static inline bool xc_request_has_arrays(const xcopy_request *request)
{
    return !xc_kind_has(request->src.kind, XC_TRAIT_LINEAR) ||
           !xc_kind_has(request->dst.kind, XC_TRAIT_LINEAR);
}

xcopy_status xc_boxes_run(const xc_kernel_call *call);
xcopy_status xc_boxes_prepare(const xc_kernel_call *call, const void **prepared);
xcopy_status xc_dma_run(const xc_kernel_call *call);
xcopy_status xc_dma_prepare(const xc_kernel_call *call, const void **prepared);
xcopy_status xc_views_run(const xc_kernel_call *call);
xcopy_status xc_views_prepare(const xc_kernel_call *call, const void **prepared);
xcopy_status xc_tiles_run(const xc_kernel_call *call);
xcopy_status xc_tiles_prepare(const xc_kernel_call *call, const void **prepared);

/* The exponent of the first power of two that is at least `number`. */
static inline uint32_t xc_log2_up(uint64_t number)
{
    return number > 1 ? 64 - (uint32_t)__builtin_clzll(number - 1) : 0;
}

/* `reaches` is false if all dividends are below `value`, which saves the host a division. */
static inline xc_divisor xc_divisor_for(uint64_t value, bool reaches)
{
    const uint32_t shift = reaches ? xc_log2_up(value) : 0;
    const bool exact = value < 2 || value == 1ULL << shift;
    const uint64_t magic = !reaches ? 0 : exact ? 1U << 31 : (1ULL << (31 + shift)) / value + 1;
    return (xc_divisor){(uint32_t)value, (uint32_t)magic, shift};
}

static inline xc_divisor xc_divisor_make(uint64_t value)
{
    return xc_divisor_for(value, true);
}

/*
 * Sizes teams and tasks for many things of `items` each, so that a thread moves `depth` items up
 * to `rounds` times. The caller fills in the count.
 */
xc_tasks xc_tasks_fit(uint64_t items, uint32_t depth, uint32_t rounds);

/* The most things of `tasks` tasks or items each that one launch takes, and at least one. */
static inline uint64_t xc_launch_fit(uint64_t tasks)
{
    return tasks && tasks < XC_LAUNCH_LIMIT ? XC_LAUNCH_LIMIT / tasks : 1;
}

/* Sets the call's `rate` from the lane's `pace`. Now and then it queues a probe of the link. */
xcopy_status xc_rate_find(xc_kernel_call *call);

/* The pace of a launch that moves `bytes` in so many tasks. */
uint32_t xc_pace_of(const xc_kernel_call *call, uint64_t bytes, uint32_t tasks);

/* `args` is the kernel's parameters, which start with `tasks`. */
xcopy_status xc_launch(const xc_kernel_call *call, xc_kernel kernel, xc_tasks *args);

/* The row `y` of slice or layer `z` of an array's level. */
xc_surface xc_surface_make(const xcopy_array_view *array, uint32_t level, uint32_t y, uint32_t z);

#endif
