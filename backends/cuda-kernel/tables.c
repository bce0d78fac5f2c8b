#include "cuda-kernel/tables.h"

#include "cuda-kernel/gpu.h"
#include "cuda-kernel/values.h"

enum {
    /* The driver puts so many bytes in the stream's own commands. More would take a copy engine. */
    SHORT_TABLES = 24 << 10,
    FIRST_PIECE = 96 << 10,
    GROWTH = 4,
};

xcopy_status xc_tables_open(const xc_kernel_call *call, xc_tables *tables, size_t room,
                            size_t bytes)
{
    if (bytes <= room)
        return XCOPY_OK;
    xcopy_scratch piece;
    XC_TRY(call->host->scratch(call->lane, bytes, XCOPY_SCRATCH_DEVICE, &piece));
    const bool uploaded = bytes <= SHORT_TABLES && !call->lane->capturing;
    *tables = (xc_tables){piece.pinned, (uintptr_t)piece.device,
                          .way = uploaded ? XC_TABLES_UPLOADED : XC_TABLES_FETCHED};
    return XCOPY_OK;
}

void xc_tables_keep_on_host(xc_tables *tables)
{
    if (tables->way == XC_TABLES_INLINE)
        return;
    tables->address = (uintptr_t)tables->host;
    tables->way = XC_TABLES_ON_HOST;
}

void *xc_tables_add(xc_tables *tables, size_t bytes, xc_table *address)
{
    void *const table = tables->host + tables->used;
    *address = tables->address + tables->used;
    tables->used += xc_round_up(bytes, XC_WORD);
    return table;
}

/*
 * Not by a copy engine: the next kernel starts sooner after a kernel, which also never queues
 * behind another stream's transfer.
 */
static xcopy_status tables_fetch(const xc_kernel_call *call, const xc_tables *tables)
{
    const uint64_t words = tables->used / XC_WORD;
    const uint32_t each = XC_WARP * XC_DEPTH_DEEP;
    for (uint64_t first = 0; first < words; first += XC_LAUNCH_LIMIT) {
        const uint32_t items = (uint32_t)xc_min(words - first, XC_LAUNCH_LIMIT);
        xc_box_args args = {
            .tasks = {(uint32_t)xc_divide_up(items, each), each, XC_WARP_SHIFT},
            .box = {.src.at = (uintptr_t)tables->host + first * XC_WORD,
                    .dst.at = tables->address + first * XC_WORD,
                    .slots = xc_divisor_for(items, false),
                    .rows = xc_divisor_for(1, false),
                    .items = items},
        };
        XC_TRY(xc_launch(call, XC_KERNEL_box_aligned_deep, &args.tasks));
    }
    return XCOPY_OK;
}

xcopy_status xc_tables_send(const xc_kernel_call *call, const xc_tables *tables)
{
    if (tables->way == XC_TABLES_UPLOADED)
        return xc_gpu_upload(call->host, call->lane, tables->address, tables->host, tables->used);
    return tables->way == XC_TABLES_FETCHED ? tables_fetch(call, tables) : XCOPY_OK;
}

/* A long list goes in pieces that grow, so the GPU works on one while the host copies the next. */
uint64_t xc_tables_fit(const xc_kernel_call *call, size_t fixed, size_t each, uint64_t done)
{
    if (!each)
        return UINT64_MAX;
    const uint64_t most = (call->host->table_limit - fixed) / each;
    return call->lane->capturing ? most : xc_min(most, FIRST_PIECE / each + (GROWTH - 1) * done);
}

xc_list xc_list_place(const xc_kernel_call *call, xc_tables *tables, const xcopy_list_view *list,
                      uint32_t width, xc_table planned, uint64_t first, uint64_t count)
{
    if (!list->ptr)
        return (xc_list){0};
    const void *values = (const char *)list->ptr + first * list->width;
    if (xc_list_ordered(list))
        return (xc_list){(uintptr_t)values, list->width};
    if (planned)
        return (xc_list){planned + first * width, width};

    xc_list placed = {.width = width};
    xc_values_copy(call->host,
                   (xc_values){xc_tables_add(tables, count * width, &placed.values), values, count,
                               width, list->width, tables->way >= XC_TABLES_FETCHED});
    return placed;
}

xcopy_status xc_entries_make(const xc_kernel_call *call, uint64_t count,
                             const xcopy_list_view *live, const xcopy_list_view *const lists[2],
                             xc_entries *entries)
{
    uint64_t *word = NULL;
    if (live->ptr || xc_list_ordered(lists[0]) || xc_list_ordered(lists[1]))
        XC_TRY(call->host->status_word(call->lane, &word));
    *entries = (xc_entries){.total = (uint32_t)count,
                            .live = {(uintptr_t)live->ptr, live->width},
                            .status = (uintptr_t)word};
    return XCOPY_OK;
}
