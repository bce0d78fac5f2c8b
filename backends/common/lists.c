#include "common/lists.h"

/* Counts the lists of a request whose kind is `kind`. */
static int lists_of_kind(const xcopy_request *request, xcopy_kind kind)
{
    const xcopy_list_view *lists[3];
    if (request->op == XCOPY_OP_DMA) {
        lists[0] = &request->dma.src.index;
        lists[1] = &request->dma.dst.index;
        lists[2] = &request->dma.live_count;
    } else if (request->op == XCOPY_OP_GATHER_SCATTER) {
        lists[0] = &request->gather_scatter.origins;
        lists[1] = &request->gather_scatter.image_index;
        lists[2] = &request->gather_scatter.live_count;
    } else {
        return 0;
    }
    int count = 0;
    for (int i = 0; i < 3; i++)
        count += lists[i]->ptr && lists[i]->place.kind == kind;
    return count;
}

bool xc_lists_readable(const xcopy_request *request)
{
    return !lists_of_kind(request, XCOPY_KIND_DEVICE);
}

bool xc_lists_ordered(const xcopy_request *request)
{
    return lists_of_kind(request, XCOPY_KIND_PINNED) || lists_of_kind(request, XCOPY_KIND_DEVICE);
}

xcopy_status xc_fault_report(const xcopy_host *host, xcopy_lane *lane, uint64_t fault)
{
    if (!fault)
        return XCOPY_OK;
    uint64_t *word = NULL;
    const xcopy_status status = host->status_word(lane, &word);
    if (status == XCOPY_OK)
        __atomic_store_n(word, fault, __ATOMIC_RELEASE);
    return status;
}

uint64_t xc_live_count(const xcopy_list_view *live_count, uint64_t count, uint64_t *fault)
{
    if (!live_count->ptr)
        return count;
    const int64_t live = xcopy_list_at(live_count->ptr, live_count->width, 0);
    if (live >= 0 && (uint64_t)live <= count)
        return (uint64_t)live;
    xc_fault_note(fault, XCOPY_FAULT_LIVE_COUNT, 0);
    return live < 0 ? 0 : count;
}
