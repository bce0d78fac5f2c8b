/* Lanes: a queue, or the lack of one, resolved for the length of one call. */
#ifndef XCOPY_CORE_LANE_H
#define XCOPY_CORE_LANE_H

#include "context.h"

/* A piece of scratch that the core allocated itself, in a list. */
typedef struct xc_holding {
    struct xc_holding *next;
    const xc_backend *provider;
    xcopy_allocation allocation;
} xc_holding;

typedef struct xc_lane {
    xcopy_context *ctx;
    xcopy_queue *queue;     /* a GPU queue, or NULL */
    bool spare;             /* the queue is the core's, so the call completes before it returns */
    bool bounced;           /* it holds bounce memory */
    bool lent;              /* to the peers of a backend that holds some */
    struct xc_lane *parent; /* of a lane that a backend opened; entered only while in use */
    xc_holding **plan;      /* during `prepare`, where scratch goes */
    xc_holding *scratch;    /* with no GPU, the scratch */
    uint64_t word;          /* with no GPU, the status word */
    xcopy_visit visit;
} xc_lane;

#define xc_lane_of(public_lane) XC_CONTAINER(public_lane, xc_lane, visit.lane)

/* `near` is memory that the work touches, or NULL. Without a GPU queue, it chooses the GPU. */
xcopy_status xc_lane_enter(xc_lane *lane, xcopy_context *ctx, xcopy_queue *queue,
                           const xcopy_place *near);

/* Completes the call if there was no GPU queue. Returns `status` if that is a failure. */
xcopy_status xc_lane_leave(xc_lane *lane, xcopy_status status);

xcopy_status xc_lane_wait(xc_lane *lane);

/* Enters and leaves the provider's side alone. */
xcopy_status xc_visit_enter(xc_lane *lane, const xcopy_place *near, bool insist);
xcopy_status xc_visit_leave(xc_lane *lane, xcopy_status status);

/* The places of a request's payload and device lists. Returns how many. */
#define XC_PLACES_MAX 5
size_t xc_request_places(xcopy_request *request, xcopy_place *places[XC_PLACES_MAX]);

/* Works out how the lane reaches one place, or each of those. */
xcopy_reach xc_place_reach(const xc_lane *lane, const xcopy_place *place);
void xc_lane_reach(const xc_lane *lane, xcopy_request *request);

/* Whether the place is memory of a GPU, as opposed to the host's, pinned or not. */
static inline bool xc_on_gpu(const xcopy_place *place)
{
    return place->device != XCOPY_HOST && place->kind >= XCOPY_KIND_DEVICE;
}

/* Memory of the lane's own CUDA context. */
static inline xcopy_place xc_lane_place(const xcopy_lane *lane)
{
    return (xcopy_place){
        .kind = XCOPY_KIND_DEVICE, .device = lane->device, .context = lane->context};
}

/* Whether it is memory of the lane's own CUDA context. VMM memory belongs to none. */
static inline bool xc_lane_owns(const xcopy_lane *lane, const xcopy_place *place)
{
    return place->context ? place->context == lane->context : place->device == lane->device;
}

void xc_holdings_free(xc_holding **list);

#endif
