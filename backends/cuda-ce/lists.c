/* Copy engines cannot follow a list, so the CPU reads even device lists, in the lane's order. */
#include <stdlib.h>

#include "ce.h"
#include "common/lists.h"

/* Each copy starts on a boundary that suits either width. */
static uint64_t copy_bytes(const xc_list_need *need)
{
    return xc_list_readable(need->list)
               ? 0
               : xc_round_up(need->values * need->list->width, sizeof(int64_t));
}

static xcopy_status download(xc_job *job, const xc_list_need *need, uint8_t *copy)
{
    xcopy_list_view *list = need->list;
    xc_copier copier = {
        job, xc_end_of(job, &list->place), {CU_MEMORYTYPE_HOST, job->lane->context}};
    const xcopy_box box = xc_flat_box(copy, list->ptr, need->values * list->width);
    list->ptr = copy;
    return xc_copier_add(&copier, &box);
}

xcopy_status xc_lists_fetch(xc_job *job, const xc_list_need needs[3], void **memory)
{
    uint64_t bytes = 0;
    bool ordered = false;
    for (int i = 0; i < 3; i++) {
        bytes += copy_bytes(&needs[i]);
        ordered |= xc_list_ordered(needs[i].list);
    }
    uint8_t *copy = *memory = bytes ? malloc(bytes) : NULL;
    if (bytes && !copy)
        return job->host->fail(XCOPY_ERR_NO_MEMORY, "no memory for a copy of the device lists");
    if (!ordered)
        return XCOPY_OK;

    xcopy_status status = XCOPY_OK;
    for (int i = 0; !status && i < 3; i++) {
        const uint64_t size = copy_bytes(&needs[i]);
        if (size) {
            status = download(job, &needs[i], copy);
            copy += size;
        }
    }
    const xcopy_status waited = job->host->wait(job->lane);
    return status ? status : waited;
}
