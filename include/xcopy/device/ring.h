/*
 * Part of device.cuh: the producers' side of the ring that feeds the proxy.
 *
 * A producer is admitted first and takes its slots second. Admission can be undone and a slot
 * cannot, so one that gives up on a full ring leaves no hole: every descriptor is either refused,
 * or run exactly once.
 *
 * This is plain C over the primitives at the end of team.cuh, so CPU threads can run it too.
 */
#ifndef XCOPY_DEVICE_RING_H
#define XCOPY_DEVICE_RING_H

#include <xcopy/handle.h>

/*
 * Whether a wait that began at `since` is over. Once one is, all are until the proxy completes
 * something: otherwise each of a kernel's waits would take the whole time-out in turn.
 */
XCOPY_DEVICE bool xcopy_ring_expired(const xcopy_ring *ring, long long since, xcopy_u64 done)
{
    if (xcopy_word_load(&ring->counters->stalled) == done + 1)
        return true;
    if (xcopy_clock_ns() - since <= (long long)ring->timeout_ns)
        return false;
    xcopy_word_store(&ring->counters->stalled, done + 1);
    return true;
}

/* Spins for as long as one copy takes, then sleeps for a sixteenth of the time waited. */
XCOPY_DEVICE void xcopy_ring_pause(long long since)
{
    const long long waited = xcopy_clock_ns() - since;
    if (waited > 20000)
        xcopy_sleep_ns(waited < 800000 ? (unsigned)waited / 16 : 50000);
}

XCOPY_DEVICE bool xcopy_ring_fits(const xcopy_ring *ring, xcopy_u64 end, xcopy_u64 done)
{
    return end <= done + ring->capacity;
}

/* Takes `count` neighbouring positions, 32 at most, from `*first` on. False on a time-out. */
XCOPY_DEVICE bool xcopy_ring_reserve(const xcopy_ring *ring, xcopy_u64 count, xcopy_u64 *first)
{
    xcopy_ring_counters *counters = ring->counters;
    const long long since = xcopy_clock_ns();
    xcopy_u64 done = xcopy_word_load(&counters->done);
    while (!xcopy_ring_fits(ring, xcopy_word_add(&counters->admitted, count) + count, done)) {
        xcopy_word_add(&counters->admitted, 0 - count);
        do { /* only look, so that those who wait do not crowd each other out */
            if (xcopy_ring_expired(ring, since, done))
                return false;
            xcopy_ring_pause(since);
            done = xcopy_word_load(&counters->done);
        } while (!xcopy_ring_fits(ring, xcopy_word_load(&counters->admitted) + count, done));
    }
    *first = xcopy_word_add(&counters->placed, count);
    return true;
}

/* Fills a reserved position, after all that the caller has read and written. */
XCOPY_DEVICE void xcopy_ring_publish(const xcopy_ring *ring, xcopy_u64 position,
                                     const xcopy_descriptor *copy)
{
    const xcopy_u64 full = XCOPY_SLOT_FULL;
    xcopy_u64 *words = ring->slots[position & (ring->capacity - 1)].words;
    xcopy_system_fence();
    xcopy_word_store_pair(words, full | copy->src, full | copy->dst);
    xcopy_word_store_pair(words + 2, full | copy->width, full | copy->rows);
    xcopy_word_store_pair(words + 4, full | copy->src_pitch, full | copy->dst_pitch);
    xcopy_word_store_pair(words + 6, full | copy->regions, full);
}

/* Whether the positions below `end` are complete: XCOPY_OK, XCOPY_NOT_READY or a time-out. */
XCOPY_DEVICE xcopy_status xcopy_ring_test(const xcopy_ring *ring, xcopy_u64 end, long long since)
{
    const xcopy_u64 done = xcopy_word_load(&ring->counters->done);
    if (done < end)
        return xcopy_ring_expired(ring, since, done) ? XCOPY_ERR_TIMEOUT : XCOPY_NOT_READY;
    xcopy_word_acquire(&ring->counters->done); /* only now, since it empties the L1 cache */
    return XCOPY_OK;
}

XCOPY_DEVICE xcopy_status xcopy_ring_wait(const xcopy_ring *ring, xcopy_u64 end, long long since)
{
    for (;;) {
        const xcopy_status status = xcopy_ring_test(ring, end, since);
        if (status != XCOPY_NOT_READY)
            return status;
        xcopy_ring_pause(since);
    }
}

#endif
