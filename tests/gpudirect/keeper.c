/* A backend whose datapaths keep their tables in host memory, where a test can read them. */
#include <string.h>

#include <xcopy/engine.h>

typedef struct kept {
    xcopy_u64 status;
    xcopy_slot slot;
    xcopy_handle_array arrays[2];
    xcopy_handle_layer layers[3];
    xcopy_handle_image images[1];
} kept;

static xcopy_status start(const xcopy_host *host, const xcopy_option_value *values, void **state)
{
    (void)values;
    *state = (void *)host;
    return XCOPY_OK;
}

static xcopy_status create(void *state, xcopy_lane *lane, xcopy_handle *handle, void **engine)
{
    const xcopy_host *host = state;
    if (handle->array_count != 2 || handle->image_count != 1)
        return host->fail(XCOPY_ERR_UNAVAILABLE, "it keeps two arrays and an image");
    xcopy_scratch scratch;
    const xcopy_status status = host->scratch(lane, sizeof(kept), 0, &scratch);
    if (status != XCOPY_OK)
        return status;
    kept *tables = *engine = scratch.pinned;
    tables->status = 0;
    handle->ring.slots = &tables->slot; /* so that the core waits as it does for a proxy */
    handle->status = &tables->status;
    handle->arrays = memcpy(tables->arrays, handle->arrays, sizeof tables->arrays);
    handle->layers = memcpy(tables->layers, handle->layers, sizeof tables->layers);
    handle->images = memcpy(tables->images, handle->images, sizeof tables->images);
    return XCOPY_OK;
}

static xcopy_status query(void *engine, xcopy_datapath_info *info)
{
    (void)engine;
    info->engine = "none";
    return XCOPY_OK;
}

static void ignore(void *engine)
{
    (void)engine;
}

const xcopy_backend *xcopy_backend_entry(void)
{
    static const xcopy_datapath_table table = {sizeof table, create, ignore, query, ignore};
    static const xcopy_backend backend = {XCOPY_BACKEND_HEAD("keeper"), .start = start,
                                          .datapath = &table};
    return &backend;
}
