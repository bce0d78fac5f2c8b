/* Events. One whose context has been destroyed has happened. */
#include <stdlib.h>

#include "internal.h"

typedef struct mark {
    CUevent event;
    const xc_block *witness;
} mark;

xcopy_status xc_event_record(void *state, xcopy_visit *visit, void **event)
{
    const xc_cuda *cuda = state;
    const xcopy_lane *lane = &visit->lane;
    mark *made = calloc(1, sizeof *made);
    if (!made)
        return xc_out_of_memory(cuda);
    xcopy_status status = xc_witness_find(cuda, lane->context, lane->device, &made->witness);
    if (!status)
        status = XC_CU(cuda->fail, EventCreate, &made->event, CU_EVENT_DISABLE_TIMING);
    if (!status && (status = XC_CU(cuda->fail, EventRecord, made->event, lane->stream)))
        xc_cu.EventDestroy(made->event);
    if (status)
        free(made);
    else
        *event = made;
    return status;
}

xcopy_status xc_event_follow(void *state, xcopy_visit *visit, void *event)
{
    const xc_cuda *cuda = state;
    const mark *earlier = event;
    if (xc_witness_gone(earlier->witness))
        return XCOPY_OK;
    return XC_CU(cuda->fail, StreamWaitEvent, visit->lane.stream, earlier->event, 0);
}

xcopy_status xc_event_wait(void *state, void *event, bool block)
{
    const xc_cuda *cuda = state;
    const mark *awaited = event;
    if (xc_forked)
        return xc_process_refuse_child(cuda);
    xc_scope scope;
    if (xc_witness_gone(awaited->witness) || !xc_scope_reenter(NULL, &scope))
        return XCOPY_OK;
    const CUresult result =
        block ? xc_cu.EventSynchronize(awaited->event) : xc_cu.EventQuery(awaited->event);
    xc_scope_leave(&scope);
    if (result == CUDA_ERROR_NOT_READY)
        return XCOPY_NOT_READY;
    return xc_driver_check(cuda->fail, result, block ? "cuEventSynchronize" : "cuEventQuery");
}

void xc_event_destroy(void *state, void *event)
{
    (void)state;
    mark *old = event;
    if (!xc_process_lost_driver() && !xc_witness_gone(old->witness))
        xc_cu.EventDestroy(old->event);
    free(old);
}
