/*
 * Part of device.cuh: the producers' side of the ring that feeds the proxy.
 *
 * A producer waits for its turn, is admitted, and only then takes its slots. Turns are in order, so
 * every wait has a finite amount of work ahead of it. A turn and an admission can be given up and a
 * slot cannot, so a time-out leaves no hole: every descriptor is either refused, or run once.
 *
 * This is plain C over the primitives at the end of team.cuh, so CPU threads can run it too.
 */
#ifndef XCOPY_DEVICE_RING_H
#define XCOPY_DEVICE_RING_H

#include <xcopy/handle.h>

/* What a producer has seen of the proxy while waiting. It starts zeroed. */
typedef struct xcopy_watch {
    xcopy_u64 mark;  /* `done` + 1 */
    long long since; /* when it first saw that */
} xcopy_watch;

/* The counters that producers poll, read side by side so that a poll is one trip to memory. */
typedef struct xcopy_sight {
    xcopy_u64 done, abandoned, stalled;
} xcopy_sight;

XCOPY_DEVICE xcopy_sight xcopy_ring_look(const xcopy_ring *ring)
{
    const xcopy_sight sight = {xcopy_word_load(&ring->counters->done),
                               xcopy_word_load(&ring->counters->abandoned),
                               xcopy_word_load(&ring->counters->stalled)};
    return sight;
}

/*
 * Whether the proxy has completed nothing for too long. The first to find that tells the others:
 * otherwise each of a kernel's waits would take the whole time-out in turn.
 */
XCOPY_DEVICE bool xcopy_ring_stalled(const xcopy_ring *ring, xcopy_watch *watch, xcopy_sight sight)
{
    const xcopy_u64 mark = sight.done + 1;
    if (sight.stalled == mark)
        return true;
    const long long now = xcopy_clock_ns();
    if (watch->mark != mark) {
        watch->mark = mark;
        watch->since = now;
    }
    if (now - watch->since <= (long long)ring->timeout_ns)
        return false;
    xcopy_word_store(&ring->counters->stalled, mark);
    return true;
}

/* Spins for as long as one copy takes, then sleeps for a sixteenth of the time waited. */
XCOPY_DEVICE void xcopy_ring_pause(long long began)
{
    const long long waited = xcopy_clock_ns() - began;
    if (waited > 20000)
        xcopy_sleep_ns(waited < 320000 ? (unsigned)waited / 16 : 20000);
}

/* Waits until a turn has come. False on a time-out, which gives the turn up. */
XCOPY_DEVICE bool xcopy_ring_await_turn(const xcopy_ring *ring, xcopy_watch *watch, xcopy_u64 turn,
                                        xcopy_u64 count)
{
    for (const long long began = xcopy_clock_ns();; xcopy_ring_pause(began)) {
        const xcopy_sight sight = xcopy_ring_look(ring);
        const xcopy_u64 limit = sight.done + ring->capacity;
        if (turn <= limit + sight.abandoned &&
            xcopy_word_load(&ring->counters->admitted) + count <= limit)
            return true;
        if (xcopy_ring_stalled(ring, watch, sight)) {
            xcopy_word_add(&ring->counters->abandoned, count);
            return false;
        }
    }
}

/*
 * Takes `count` neighbouring positions, 32 at most, from `*first` on. False on a time-out.
 * Admission has the last word on room, since turns that were given up can let a few too many
 * through. It is asked for together with the turn, which usually has come already.
 */
XCOPY_DEVICE bool xcopy_ring_reserve(const xcopy_ring *ring, xcopy_watch *watch, xcopy_u64 count,
                                     xcopy_u64 *first)
{
    xcopy_ring_counters *counters = ring->counters;
    const xcopy_u64 turn = xcopy_word_add(&counters->queued, count) + count;
    for (;;) {
        const xcopy_u64 admitted = xcopy_word_add(&counters->admitted, count) + count;
        const xcopy_sight sight = xcopy_ring_look(ring);
        const xcopy_u64 limit = sight.done + ring->capacity;
        if (admitted <= limit && turn <= limit + sight.abandoned)
            break;
        xcopy_word_add(&counters->admitted, 0 - count);
        if (!xcopy_ring_await_turn(ring, watch, turn, count))
            return false;
    }
    *first = xcopy_word_add(&counters->placed, count);
    return true;
}

/* Fills a reserved position. A release fence comes first, for the memory that the copy touches. */
XCOPY_DEVICE void xcopy_ring_publish(const xcopy_ring *ring, xcopy_u64 position,
                                     const xcopy_descriptor *copy)
{
    const xcopy_u64 full = XCOPY_SLOT_FULL, rows = copy->rows > 1 ? XCOPY_SLOT_ROWS : 0;
    xcopy_u64 *words = ring->slots[position & (ring->capacity - 1)].words;
    xcopy_word_store_pair(words, full | copy->src, full | copy->dst);
    xcopy_word_store_pair(words + 2, full | copy->width, full | rows | copy->regions);
    if (rows) {
        xcopy_word_store_pair(words + 4, full | copy->rows, full | copy->src_pitch);
        xcopy_word_store_pair(words + 6, full | copy->dst_pitch, full);
    }
}

/* Whether the positions below `end` are complete: XCOPY_OK, XCOPY_NOT_READY or a time-out. */
XCOPY_DEVICE xcopy_status xcopy_ring_test(const xcopy_ring *ring, xcopy_watch *watch, xcopy_u64 end)
{
    const xcopy_sight sight = xcopy_ring_look(ring);
    if (sight.done < end)
        return xcopy_ring_stalled(ring, watch, sight) ? XCOPY_ERR_TIMEOUT : XCOPY_NOT_READY;
    xcopy_word_acquire(&ring->counters->done); /* only now, since it empties the L1 cache */
    return XCOPY_OK;
}

XCOPY_DEVICE xcopy_status xcopy_ring_wait(const xcopy_ring *ring, xcopy_watch *watch, xcopy_u64 end)
{
    for (const long long began = xcopy_clock_ns();; xcopy_ring_pause(began)) {
        const xcopy_status status = xcopy_ring_test(ring, watch, end);
        if (status != XCOPY_NOT_READY)
            return status;
    }
}

#endif
