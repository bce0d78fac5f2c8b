/* Part of device.cuh: how a channel checks requests, hands them to an engine and reports. */
#ifndef XCOPY_DEVICE_CHANNEL_CUH
#define XCOPY_DEVICE_CHANNEL_CUH

#include <xcopy/device/plane.cuh>
#include <xcopy/device/ring.h>

/* Where a team stands with a datapath. It lives in registers, and each member has its own copy. */
template <xcopy_scope Scope> struct xcopy_channel {
    xcopy_handle handle;
    xcopy_watch watch;
    xcopy_u64 end;       /* the ring position after its last descriptor; known to rank 0 */
    xcopy_status status; /* the first failure since the last commit */
};

XCOPY_DEVICE xcopy_u64 xcopy_report(xcopy_cause cause, unsigned subject, long long value)
{
    const long long bounded = min(max(value, -XCOPY_REPORT_VALUE_MAX), XCOPY_REPORT_VALUE_MAX);
    return XCOPY_REPORT(cause, subject, bounded);
}

/* Tells the host, and returns the status that goes with the report. */
template <xcopy_scope Scope>
XCOPY_DEVICE xcopy_status xcopy_channel_report(const xcopy_channel<Scope> &channel,
                                               xcopy_u64 report)
{
    if (channel.handle.status && xcopy_team_of(Scope).rank == 0)
        xcopy_word_store(channel.handle.status, report);
    return xcopy_cause_status(XCOPY_REPORT_CAUSE(report));
}

/* The same for a request, whose failure the next ticket carries too. */
template <xcopy_scope Scope>
XCOPY_DEVICE xcopy_status xcopy_channel_refuse(xcopy_channel<Scope> &channel, xcopy_u64 report)
{
    const xcopy_status status = xcopy_channel_report(channel, report);
    if (channel.status == XCOPY_OK)
        channel.status = status;
    return status;
}

/* Lanes that arrive together share a reservation, which keeps their slots in order for merging. */
template <xcopy_scope Scope>
XCOPY_DEVICE bool xcopy_proxy_share(xcopy_channel<Scope> &channel, const xcopy_descriptor &copy)
{
    const xcopy_ring &ring = channel.handle.ring;
    const unsigned lanes = __match_any_sync(__activemask(), (xcopy_u64)ring.slots);
    const xcopy_team team = xcopy_team_of_lanes(lanes);
    xcopy_u64 first = 0;
    const bool late =
        team.rank == 0 && !xcopy_ring_reserve(&ring, &channel.watch, team.size, &first);
    if (__any_sync(lanes, late))
        return false;
    xcopy_release_fence(); /* overlaps the wait for `first` */
    const xcopy_u64 position = __shfl_sync(lanes, first, __ffs(lanes) - 1) + team.rank;
    xcopy_ring_publish(&ring, position, &copy);
    channel.end = position + 1;
    return true;
}

/* Hands a descriptor to its engine. The team has synchronised since it touched that memory. */
template <xcopy_scope Scope>
XCOPY_DEVICE xcopy_status xcopy_channel_submit(xcopy_channel<Scope> &channel,
                                               const xcopy_descriptor &copy)
{
    if (!copy.width || !copy.rows)
        return XCOPY_OK;
    const xcopy_team team = xcopy_team_of(Scope);
    if (channel.handle.ring.slots && xcopy_regions_cross(copy.regions)) {
        const bool late = team.rank == 0 && !xcopy_proxy_share(channel, copy);
        if (xcopy_team_any(Scope, late))
            return xcopy_channel_refuse(channel, xcopy_report(XCOPY_CAUSE_RING_FULL, 0, 0));
    } else if (Scope == XCOPY_THREAD) {
        xcopy_direct_share(copy);
    } else {
        xcopy_direct_move(team, copy);
    }
    return XCOPY_OK;
}

/* Gives the team what rank 0 saw of the ring, and the bytes that came with it. */
template <xcopy_scope Scope>
XCOPY_DEVICE xcopy_status xcopy_channel_agree(const xcopy_channel<Scope> &channel,
                                              xcopy_status seen, xcopy_status if_complete)
{
    if (!xcopy_team_any(Scope, seen != XCOPY_OK))
        return if_complete;
    if (!xcopy_team_any(Scope, seen == XCOPY_ERR_TIMEOUT))
        return XCOPY_NOT_READY;
    return xcopy_channel_report(channel, xcopy_report(XCOPY_CAUSE_WAIT, 0, 0));
}

#endif
