/*
 * Scratch memory, within two budgets: one for tables and one for bounce buffers.
 *
 * A share holds a few arenas, each in one CUDA context. A piece is cut from the first gap that
 * fits, and is held by a visit until an event is recorded behind its work. Events are polled in
 * bulk, and in any order, so a stalled stream holds up only its own pieces.
 *
 * No wait can form a cycle: a visit gives up its table before it asks for anything, and its bounce
 * buffer before it asks for another.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <time.h>

#include "internal.h"

enum {
    ALIGNMENT = 256,
    POLL_EVERY = 32, /* pieces */
    LONGEST_NAP_NS = 200000,
};

typedef enum phase {
    HELD,    /* by a visit, which changes the phase without the lock */
    RETIRED, /* in use until its event */
    DONE,
} phase;

typedef struct piece {
    struct piece *next;
    uint64_t offset, bytes;
    CUevent event;
    CUcontext context; /* of the event */
    _Atomic phase phase;
} piece;

typedef struct xc_arena {
    struct xc_arena *next;
    xc_block block;
    bool lasting;  /* its context is a primary one, so any other may use the pinned part */
    piece *pieces; /* by offset */
    piece *spare;
    uint64_t count, poll_at;
} xc_arena;

/* What is asked for. */
typedef struct need {
    const xcopy_lane *lane;
    uint64_t bytes;
    bool twin, bounce;
} need;

static uint64_t cost_of(uint64_t bytes, bool twin)
{
    return twin ? 2 * bytes : bytes;
}

static void free_pieces(piece *list, bool alive)
{
    for (piece *next; list; list = next) {
        next = list->next;
        if (alive && list->phase == RETIRED)
            xc_cu.EventSynchronize(list->event);
        if (alive)
            xc_cu.EventDestroy(list->event);
        free(list);
    }
}

static void arena_remove(xc_share *share, xc_arena **link)
{
    xc_arena *arena = *link;
    *link = arena->next;
    share->bytes -= cost_of(arena->block.bytes, arena->block.device);

    xc_scope scope;
    const bool alive =
        xc_block_alive(&arena->block) && xc_scope_reenter(arena->block.context, &scope);
    free_pieces(arena->pieces, alive);
    free_pieces(arena->spare, alive);
    if (alive)
        xc_scope_leave(&scope);
    xc_block_destroy(&arena->block);
    free(arena);
}

void xc_scratch_destroy(xc_share *share)
{
    while (share->arenas)
        arena_remove(share, &share->arenas);
    pthread_mutex_destroy(&share->lock);
}

static bool arena_is_held(const xc_arena *arena)
{
    const piece *p = arena->pieces;
    while (p && p->phase != HELD)
        p = p->next;
    return p != NULL;
}

/* Takes back the pieces whose work is done. */
static xcopy_status arena_poll(const xc_cuda *cuda, xc_arena *arena)
{
    xc_scope scope;
    const xcopy_status status = xc_scope_enter(cuda, NULL, &scope);
    if (status)
        return status;
    CUresult result = CUDA_SUCCESS;
    for (piece *p, **link = &arena->pieces; (p = *link);) {
        const phase now = p->phase;
        result = now == RETIRED ? xc_cu.EventQuery(p->event) : CUDA_SUCCESS;
        if (now == HELD || result == CUDA_ERROR_NOT_READY) {
            result = CUDA_SUCCESS;
            link = &p->next;
            continue;
        }
        if (result)
            break;
        *link = p->next;
        p->phase = DONE;
        p->next = arena->spare;
        arena->spare = p;
        arena->count--;
    }
    xc_scope_leave(&scope);
    /* Doubling keeps the cost for each piece constant, however many a stalled stream holds. */
    arena->poll_at = 2 * arena->count + POLL_EVERY;
    return xc_driver_check(cuda->fail, result, "cuEventQuery");
}

static xcopy_status arena_add_spare(const xc_cuda *cuda, xc_arena *arena)
{
    piece *p = calloc(1, sizeof *p);
    if (!p)
        return xc_out_of_memory(cuda);
    p->context = arena->block.context;
    xc_scope scope;
    xcopy_status status = xc_scope_enter(cuda, p->context, &scope);
    if (!status) {
        status = XC_CU(cuda->fail, EventCreate, &p->event, CU_EVENT_DISABLE_TIMING);
        xc_scope_leave(&scope);
    }
    if (status)
        free(p);
    else
        arena->spare = p;
    return status;
}

/* XCOPY_NOT_READY if no gap is large enough. */
static xcopy_status arena_cut(const xc_cuda *cuda, xc_arena *arena, uint64_t bytes, piece **cut)
{
    uint64_t offset = 0;
    piece **link = &arena->pieces;
    for (; *link && (*link)->offset - offset < bytes; link = &(*link)->next)
        offset = (*link)->offset + (*link)->bytes;
    if (arena->block.bytes - offset < bytes)
        return XCOPY_NOT_READY;

    const xcopy_status status = arena->spare ? XCOPY_OK : arena_add_spare(cuda, arena);
    if (status)
        return status;
    piece *p = *cut = arena->spare;
    arena->spare = p->next;
    p->offset = offset;
    p->bytes = bytes;
    p->phase = HELD;
    p->next = *link;
    *link = p;
    arena->count++;
    return XCOPY_OK;
}

static xcopy_status arena_take(const xc_cuda *cuda, xc_arena *arena, uint64_t bytes, piece **cut)
{
    xcopy_status status =
        arena->count < arena->poll_at ? arena_cut(cuda, arena, bytes, cut) : XCOPY_NOT_READY;
    if (status != XCOPY_NOT_READY)
        return status;
    status = arena_poll(cuda, arena);
    return status ? status : arena_cut(cuda, arena, bytes, cut);
}

static bool arena_serves(const xc_arena *arena, const need *want)
{
    if (want->bytes > arena->block.bytes || (want->twin && !arena->block.device))
        return false;
    return arena->block.context == want->lane->context ||
           (want->bounce && !want->twin && arena->lasting);
}

/*
 * Freeing an arena waits for its GPU, so sizes are chosen to make that rare: one bounce arena
 * serves every GPU, and table arenas leave room for two on each.
 */
static uint64_t arena_size(const xc_cuda *cuda, const need *want)
{
    int gpus;
    uint64_t limit = cuda->host->bounce_limit / cost_of(1, want->twin), bytes = limit;
    if (!want->bounce) {
        bytes = limit = cuda->host->table_limit;
        if (xc_process_init(cuda, &gpus) == XCOPY_OK && gpus > 1)
            bytes = xc_round_up(limit / gpus, ALIGNMENT);
    }
    return want->bytes <= bytes ? bytes : (want->bytes <= limit ? limit : want->bytes);
}

/* Frees idle arenas until `cost` more fits in the budget. XCOPY_NOT_READY if it does not yet. */
static xcopy_status make_room(const xc_cuda *cuda, xc_share *share, const need *want, uint64_t cost)
{
    for (xc_arena **link = &share->arenas; *link && share->bytes + cost > share->budget;) {
        const xcopy_status status = arena_poll(cuda, *link);
        if (status)
            return status;
        if ((*link)->pieces || arena_serves(*link, want))
            link = &(*link)->next;
        else
            arena_remove(share, link);
    }
    return share->arenas && share->bytes + cost > share->budget ? XCOPY_NOT_READY : XCOPY_OK;
}

static xcopy_status arena_add(const xc_cuda *cuda, xc_share *share, const need *want)
{
    const xcopy_lane *lane = want->lane;
    const bool twin = want->twin || !want->bounce;
    const uint64_t bytes = arena_size(cuda, want), cost = cost_of(bytes, twin);
    xcopy_status status = make_room(cuda, share, want, cost);
    if (status)
        return status;

    xc_arena *arena = calloc(1, sizeof *arena);
    if (!arena)
        return xc_out_of_memory(cuda);
    status = xc_block_create(cuda, lane->context, lane->device, bytes, twin, &arena->block);
    if (status) {
        free(arena);
        return status;
    }
    arena->lasting = xc_context_is_primary(lane->context, lane->device);
    arena->next = share->arenas;
    share->arenas = arena;
    share->bytes += cost;
    return XCOPY_OK;
}

static xcopy_status try_take(const xc_cuda *cuda, xc_share *share, const need *want,
                             xc_arena **from, piece **cut)
{
    for (xc_arena **link = &share->arenas; (*from = *link);) {
        /* The application may have destroyed the arena's context, and made another in its place. */
        if (!xc_block_alive(&(*from)->block) && !arena_is_held(*from)) {
            arena_remove(share, link);
            continue;
        }
        const xcopy_status status =
            arena_serves(*from, want) ? arena_take(cuda, *from, want->bytes, cut) : XCOPY_NOT_READY;
        if (status != XCOPY_NOT_READY)
            return status;
        link = &(*from)->next;
    }
    const xcopy_status status = arena_add(cuda, share, want);
    *from = share->arenas;
    return status ? status : arena_cut(cuda, *from, want->bytes, cut);
}

/* An event can be recorded only in its own context; from any other, the visit waits instead. */
static xcopy_status retire(xc_cuda *cuda, xcopy_visit *visit, int note)
{
    piece *p = visit->notes[note];
    if (!p)
        return XCOPY_OK;
    visit->notes[note] = NULL;
    xcopy_status status = XCOPY_OK;
    if (p->context == visit->lane.context) {
        status = XC_CU(cuda->fail, EventRecord, p->event, visit->lane.stream);
        if (!status) {
            atomic_store_explicit(&p->phase, RETIRED, memory_order_release);
            return XCOPY_OK;
        }
    }
    const xcopy_status waited = xc_queue_wait(cuda, visit);
    p->phase = DONE;
    return status ? status : waited;
}

xcopy_status xc_scratch_retire(xc_cuda *cuda, xcopy_visit *visit)
{
    const xcopy_status table = retire(cuda, visit, XC_NOTE_TABLE);
    const xcopy_status bounce = retire(cuda, visit, XC_NOTE_BOUNCE);
    return table ? table : bounce;
}

/* Any of several streams and threads may free the memory first, so this polls for them all. */
static xcopy_status take(xc_cuda *cuda, const need *want, xc_arena **from, piece **cut)
{
    xc_share *share = want->bounce ? &cuda->bounce : &cuda->tables;
    for (long nap = 1000;; nap = nap < LONGEST_NAP_NS / 2 ? 2 * nap : LONGEST_NAP_NS) {
        pthread_mutex_lock(&share->lock);
        const xcopy_status status = try_take(cuda, share, want, from, cut);
        pthread_mutex_unlock(&share->lock);
        if (status != XCOPY_NOT_READY)
            return status;
        nanosleep(&(struct timespec){.tv_nsec = nap}, NULL);
    }
}

xcopy_status xc_scratch_take(void *state, xcopy_visit *visit, uint64_t bytes, uint32_t flags,
                             xcopy_scratch *scratch)
{
    xc_cuda *cuda = state;
    need want = {&visit->lane, bytes ? bytes : 1, flags & XCOPY_SCRATCH_DEVICE,
                 flags & XCOPY_SCRATCH_BOUNCE};
    if (visit->lane.capturing)
        return xc_graph_scratch(cuda, want.lane, bytes, want.twin, scratch);
    const uint64_t limit = want.bounce ? cuda->host->bounce_limit : cuda->host->table_limit;
    if (bytes > limit)
        return cuda->fail(XCOPY_ERR_BUDGET,
                          "%" PRIu64 " bytes of scratch were asked for, and the limit is %" PRIu64,
                          bytes, limit);

    xc_arena *from;
    piece *cut;
    xcopy_status status =
        want.bounce ? xc_scratch_retire(cuda, visit) : retire(cuda, visit, XC_NOTE_TABLE);
    want.bytes = xc_round_up(want.bytes, ALIGNMENT);
    if (status || (status = take(cuda, &want, &from, &cut)))
        return status;
    visit->notes[want.bounce ? XC_NOTE_BOUNCE : XC_NOTE_TABLE] = cut;
    scratch->pinned = from->block.pinned + cut->offset;
    scratch->device = want.twin ? (void *)(from->block.device + cut->offset) : NULL;
    return XCOPY_OK;
}
