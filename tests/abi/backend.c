/* A backend written for release 1.0: it may use nothing that came later. */
#include <stdlib.h>
#include <string.h>

#include <xcopy/backend.h>

typedef struct old {
    const xcopy_host *host;
    uint64_t max_rows;
} old;

static xcopy_status start(const xcopy_host *host, const xcopy_option_value *values, void **state)
{
    *state = malloc(sizeof(old));
    if (!*state)
        return host->fail(XCOPY_ERR_NO_MEMORY, "no memory");
    *(old *)*state = (old){host, values[0].number};
    return XCOPY_OK;
}

static const char *supports(void *state, const xcopy_request *request, const xcopy_lane *lane)
{
    if (lane->device != XCOPY_HOST || request->src.kind != XCOPY_KIND_HOST ||
        request->dst.kind != XCOPY_KIND_HOST)
        return "only pageable memory";
    return request->count > ((old *)state)->max_rows ? "too many rows" : NULL;
}

static void copy_box(void *boxes, uint64_t task, uint32_t worker)
{
    (void)worker;
    const xcopy_box *box = (const xcopy_box *)boxes + task;
    for (uint64_t row = 0; row < box->height * box->depth; row++) {
        const uint64_t y = row % box->height, z = row / box->height;
        memcpy(box->dst.ptr + z * box->dst.slice_pitch + y * box->dst.row_pitch,
               box->src.ptr + z * box->src.slice_pitch + y * box->src.row_pitch, box->width);
    }
}

static xcopy_status run(void *state, const xcopy_request *request, xcopy_lane *lane)
{
    const xcopy_host *host = ((old *)state)->host;
    const xcopy_status status = host->wait(lane);
    if (status == XCOPY_OK)
        host->parallel(host, request->memcpy3d.count, 2, copy_box, (void *)request->memcpy3d.boxes);
    return status;
}

const xcopy_backend *xcopy_backend_entry(void)
{
    static const xcopy_option max_rows = {"max_rows", XCOPY_OPTION_COUNT, "0"};
    static const xcopy_op_table memcpy3d = {sizeof memcpy3d, supports, run};
    static const xcopy_backend backend = {XCOPY_BACKEND_HEAD("old"),
                                          .options = &max_rows,
                                          .option_count = 1,
                                          .start = start,
                                          .stop = free,
                                          .memcpy3d = &memcpy3d};
    return &backend;
}
