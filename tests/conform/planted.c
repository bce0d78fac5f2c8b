/* A backend that hands each request to the one that `via` names, with one `fault` planted in it. */
#include <signal.h>
#include <stdlib.h>

#include <xcopy/backend.h>

enum fault {
    NONE,
    EXTRA_BYTE,
    SWAPPED_PITCH,
    WRONG_PADDING,
    LOST_ENTRY,
    IGNORED_ORDER,
    LOST_REPORT,
    LATE_REFUSAL,
    DECLINES_ALL,
    CRASH,
};

static const xcopy_option options[] = {
    {"via", XCOPY_OPTION_BACKEND, "cpu"},
    {"fault", XCOPY_OPTION_CHOICE, "none",
     "none, extra-byte, swapped-pitch, wrong-padding, lost-entry, ignored-order, lost-report, "
     "late-refusal, declines-all, crash"},
};

typedef struct planted {
    const xcopy_host *host;
    xcopy_peer *via;
    enum fault fault;
} planted;

static xcopy_status start(const xcopy_host *host, const xcopy_option_value *values, void **state)
{
    planted *self = malloc(sizeof *self);
    if (!self)
        return host->fail(XCOPY_ERR_NO_MEMORY, "no memory");
    *self = (planted){host, values[0].peer, (enum fault)values[1].number};
    *state = self;
    return XCOPY_OK;
}

static const char *supports(void *state, const xcopy_request *request, const xcopy_lane *lane)
{
    const planted *self = state;
    if (self->fault == DECLINES_ALL || (self->fault == IGNORED_ORDER && lane->capturing))
        return "it takes nothing of the kind";
    return self->host->peer_supports(self->via, request, (xcopy_lane *)lane);
}

/* Spoils a lone box, in ways that stay within the guards. */
static void spoil_box(enum fault fault, xcopy_box *box)
{
    if (box->src.array || box->dst.array || box->depth > 1)
        return;
    if (fault == EXTRA_BYTE && box->height == 1 && box->width % 16 == 15)
        box->src.row_pitch = box->dst.row_pitch = ++box->width;
    if (fault == SWAPPED_PITCH && box->src.row_pitch < box->dst.row_pitch)
        box->dst.row_pitch = box->src.row_pitch;
}

static xcopy_status run_out_of_order(const planted *self, const xcopy_request *request,
                                     xcopy_lane *lane)
{
    xcopy_lane *side;
    const xcopy_status status = self->host->lane_open(lane, NULL, &side);
    if (status != XCOPY_OK)
        return status;
    const xcopy_status ran = self->host->peer_run(self->via, request, side);
    const xcopy_status closed = self->host->lane_close(side);
    return ran != XCOPY_OK ? ran : closed;
}

static xcopy_status run(void *state, const xcopy_request *given, xcopy_lane *lane)
{
    const planted *self = state;
    xcopy_request request = *given;
    xcopy_box box;
    if (request.op == XCOPY_OP_MEMCPY3D && request.memcpy3d.count == 1) {
        box = *request.memcpy3d.boxes;
        spoil_box(self->fault, &box);
        request.memcpy3d.boxes = &box;
    }
    if (self->fault == WRONG_PADDING && request.op == XCOPY_OP_GATHER_SCATTER &&
        request.gather_scatter.padding == XCOPY_PAD_REFLECT)
        request.gather_scatter.padding = XCOPY_PAD_SYMMETRIC;
    if (self->fault == LOST_ENTRY && request.op == XCOPY_OP_DMA && request.dma.count > 32)
        request.dma.count--;
    if (self->fault == IGNORED_ORDER && lane->device != XCOPY_HOST)
        return run_out_of_order(self, &request, lane);
    if (self->fault == LATE_REFUSAL && request.bytes > 100)
        return self->host->fail(XCOPY_ERR_NO_ROUTE, "too large after all");
    if (self->fault == CRASH)
        raise(SIGILL);

    const xcopy_status status = self->host->peer_run(self->via, &request, lane);
    uint64_t *word;
    if (self->fault == LOST_REPORT && !lane->capturing && self->host->wait(lane) == XCOPY_OK &&
        self->host->status_word(lane, &word) == XCOPY_OK)
        *word = 0;
    return status;
}

const xcopy_backend *xcopy_backend_entry(void)
{
    static const xcopy_op_table table = {.size = sizeof table, .supports = supports, .run = run};
    static const xcopy_backend backend = {
        XCOPY_BACKEND_HEAD("planted"),
        .options = options,
        .option_count = sizeof options / sizeof *options,
        .start = start,
        .stop = free,
        .memcpy3d = &table,
        .dma = &table,
        .gather_scatter = &table,
    };
    return &backend;
}
