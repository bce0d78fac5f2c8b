/*
 * The GPU datapath, from a kernel. Compiles with nvcc and NVRTC, and needs no library.
 *
 *     __global__ void __launch_bounds__(256) fetch(xcopy_handle handle, const int *rows)
 *     {
 *         auto channel = xcopy_channel_open<XCOPY_BLOCK>(handle);
 *         const xcopy_element slot = xcopy_element_at(handle, CACHE, blockIdx.x);
 *         xcopy_channel_copy(channel, slot, xcopy_element_at(handle, TABLE, rows[blockIdx.x]));
 *         if (xcopy_channel_wait(channel, xcopy_channel_commit(channel)) == XCOPY_OK)
 *             use(slot.ptr);
 *     }
 *
 * Teams. A channel belongs to one thread, warp or block. Every thread of that team makes each call
 * on it, with equal arguments, and gets the same result.
 *
 * Order. A request sees all that its team wrote before it. It may start at once, and requests are
 * unordered among themselves. Leave their memory alone until a ticket says that they are complete;
 * the team then sees their bytes, and passes them on as it would its own writes.
 *
 * Errors. A refused request moves nothing. Its status is returned, is carried by the next ticket,
 * and reaches xcopy_datapath_check() on the host. Nothing traps and nothing hangs: waits are served
 * in order, and all end once the engine has completed nothing for the datapath's `timeout_ms`.
 * Requests whose ticket timed out may still run, until xcopy_datapath_wait() returns.
 *
 * Registers. Left alone, the compiler spends up to 170 on these calls. Give a kernel
 * __launch_bounds__, or its launch may fail with more than 256 threads in a block.
 *
 * Only this file and the structs of device/element.cuh are for applications.
 */
#ifndef XCOPY_DEVICE_CUH
#define XCOPY_DEVICE_CUH

#include <xcopy/device/tile.cuh>

/* Stands for the requests of a channel up to a commit. */
struct xcopy_ticket {
    xcopy_u64 end;
    xcopy_status status;
};

/* Finds an element of a buffer array, from any thread. An index of -1 skips the request. */
XCOPY_DEVICE xcopy_element xcopy_element_at(const xcopy_handle &handle, long long array,
                                            long long index, long long layer = 0)
{
    /* It compiles to no branch, so that the loads of both sides of a copy are in flight together.
     */
    const bool known = handle.version == XCOPY_HANDLE_VERSION;
    const bool listed = known && (xcopy_u64)array < handle.array_count;
    const xcopy_handle_array found = xcopy_table_read(handle.arrays + array, listed);
    const bool layered = (xcopy_u64)layer < found.layer_count;
    const bool inside = layered && (xcopy_u64)index < found.count;
    const xcopy_handle_layer in =
        layer ? xcopy_table_read(handle.layers + found.first_layer + layer, inside) : found.front;

    xcopy_cause cause = layered ? XCOPY_CAUSE_INDEX : XCOPY_CAUSE_LAYER;
    long long value = layered ? index : layer;
    if (!listed) {
        cause = known ? XCOPY_CAUSE_ARRAY : XCOPY_CAUSE_VERSION;
        value = known ? array : XCOPY_HANDLE_VERSION;
    }
    const bool bad = !inside & !(layered & (index == -1));
    const xcopy_u64 address = (xcopy_u64)in.base + index * found.stride;
    return {(unsigned char *)(address * inside), found.element_size * inside,
            xcopy_report(cause, array, value) * bad, in.region};
}

/* A byte range of an element. */
XCOPY_DEVICE xcopy_element xcopy_element_slice(const xcopy_element &element, xcopy_u64 offset,
                                               xcopy_u64 bytes)
{
    if (!element.ptr)
        return element;
    if (offset > element.bytes || bytes > element.bytes - offset)
        return {nullptr, 0, xcopy_report(XCOPY_CAUSE_SLICE, 0, element.bytes)};
    return {element.ptr + offset, bytes, 0, element.region};
}

/* Costs nothing, and needs no closing. */
template <xcopy_scope Scope>
XCOPY_DEVICE xcopy_channel<Scope> xcopy_channel_open(const xcopy_handle &handle)
{
    return {handle, {0, 0}, 0, XCOPY_OK};
}

/* Enqueues a copy between elements, or slices, of equal length. Waits while the ring is full. */
template <xcopy_scope Scope>
XCOPY_DEVICE xcopy_status xcopy_channel_copy(xcopy_channel<Scope> &channel,
                                             const xcopy_element &dst, const xcopy_element &src)
{
    if (xcopy_element_skipped(src) || xcopy_element_skipped(dst))
        return XCOPY_OK;
    const xcopy_u64 from = (xcopy_u64)src.ptr, to = (xcopy_u64)dst.ptr;
    xcopy_u64 report = src.report ? src.report : dst.report;
    if (!report && src.bytes != dst.bytes)
        report = xcopy_report(XCOPY_CAUSE_LENGTHS, 0, src.bytes - dst.bytes);
    if (!report && max(from, to) - min(from, to) < src.bytes)
        report = xcopy_report(XCOPY_CAUSE_OVERLAP, 0, src.bytes);
    if (report)
        return xcopy_channel_refuse(channel, report);
    xcopy_team_sync(Scope);
    const xcopy_u64 regions = (xcopy_u64)src.region << 32 | dst.region;
    return xcopy_channel_submit(channel, {from, to, src.bytes, 1, 0, 0, regions});
}

/* Enqueues a padded tile into the start of an element. */
template <xcopy_scope Scope>
XCOPY_DEVICE xcopy_status xcopy_channel_gather(xcopy_channel<Scope> &channel,
                                               const xcopy_element &dst, const xcopy_tile &src)
{
    return xcopy_tile_transfer(channel, dst, src, false);
}

/* Enqueues the tile at the start of an element into its image, clipped at the edges. */
template <xcopy_scope Scope>
XCOPY_DEVICE xcopy_status xcopy_channel_scatter(xcopy_channel<Scope> &channel,
                                                const xcopy_tile &dst, const xcopy_element &src)
{
    return xcopy_tile_transfer(channel, src, dst, true);
}

/* Gives a ticket for all that the channel has enqueued. */
template <xcopy_scope Scope>
XCOPY_DEVICE xcopy_ticket xcopy_channel_commit(xcopy_channel<Scope> &channel)
{
    const xcopy_ticket ticket = {channel.end, channel.status};
    channel.status = XCOPY_OK;
    return ticket;
}

/*
 * XCOPY_NOT_READY while the ticket's requests are running, or XCOPY_ERR_TIMEOUT if their engine
 * has stalled. When they are complete: XCOPY_OK, or the first refusal since the commit before.
 */
template <xcopy_scope Scope>
XCOPY_DEVICE xcopy_status xcopy_channel_test(xcopy_channel<Scope> &channel,
                                             const xcopy_ticket &ticket)
{
    const xcopy_status seen =
        ticket.end ? xcopy_ring_test(&channel.handle.ring, &channel.watch, ticket.end) : XCOPY_OK;
    return xcopy_channel_agree(channel, seen, ticket.status);
}

/* The same, but waits instead of returning XCOPY_NOT_READY. */
template <xcopy_scope Scope>
XCOPY_DEVICE xcopy_status xcopy_channel_wait(xcopy_channel<Scope> &channel,
                                             const xcopy_ticket &ticket)
{
    const xcopy_status seen =
        ticket.end ? xcopy_ring_wait(&channel.handle.ring, &channel.watch, ticket.end) : XCOPY_OK;
    return xcopy_channel_agree(channel, seen, ticket.status);
}

#endif
