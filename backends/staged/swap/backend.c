/* The swap backend's options and entry points. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "staged/swap/swap.h"

enum {
    OPTION_VIA,
    OPTION_VIA_KERNEL,
    OPTION_BACKGROUND,
    OPTION_LONG_RUN,
    OPTION_PACE,
    OPTION_CHUNK,
    OPTION_THREADS,
    OPTION_COUNT
};

static const xcopy_option options[OPTION_COUNT] = {
    [OPTION_VIA] = {"via", XCOPY_OPTION_BACKEND, "cuda-ce"},
    [OPTION_VIA_KERNEL] = {"via_kernel", XCOPY_OPTION_BACKEND, "cuda-kernel"},
    [OPTION_BACKGROUND] = {"background", XCOPY_OPTION_BOOL, "false"},
    [OPTION_LONG_RUN] = {"long_run", XCOPY_OPTION_BYTES, "512 KiB", .min = 1},
    [OPTION_PACE] = {"pace", XCOPY_OPTION_COUNT, "92", .min = 10, .max = 1000},
    [OPTION_CHUNK] = {"chunk", XCOPY_OPTION_BYTES, "12 MiB", .min = XC_STAGED_MIN_CHUNK,
                      .max = UINT64_C(1) << 30},
    [OPTION_THREADS] = {"threads", XCOPY_OPTION_COUNT, "auto", .max = XC_MAX_THREADS},
};

static xcopy_status start(const xcopy_host *host, const xcopy_option_value *values, void **state)
{
    if (!values[OPTION_VIA].peer || !values[OPTION_VIA_KERNEL].peer)
        return host->fail(XCOPY_ERR_UNAVAILABLE, "backend %s needs both `via` and `via_kernel`",
                          host->name);
    xc_swap *swap = malloc(sizeof *swap);
    if (!swap)
        return host->fail(XCOPY_ERR_NO_MEMORY, "no memory to start backend %s", host->name);
    /* It always writes past the caches, from which a GPU would read at half the link's speed. */
    const xc_host_engine engine = {host, xc_isa_best(XC_ISA_AVX512),
                                   xc_host_threads(host, values[OPTION_THREADS].number)};
    *swap = (xc_swap){
        .staged = {engine, values[OPTION_VIA].peer, values[OPTION_VIA_KERNEL].peer,
                   values[OPTION_CHUNK].number / XC_STAGED_ALIGNMENT * XC_STAGED_ALIGNMENT},
        .long_run = values[OPTION_LONG_RUN].number,
        .pace = values[OPTION_PACE].number,
        .background = values[OPTION_BACKGROUND].number,
    };
    *state = swap;
    return XCOPY_OK;
}

static void stop(void *state)
{
    free(state);
}

static xcopy_status probe(void *state, char *line, size_t capacity)
{
    const xc_swap *swap = state;
    snprintf(line, capacity, "the copy engine for host runs from %" PRIu64 " bytes, else %s",
             swap->long_run, swap->background ? "after CPU threads" : "a paced kernel");
    return XCOPY_OK;
}

/* The kernel is what every other way falls back on. */
static const char *supports(void *state, const xcopy_request *request, const xcopy_lane *lane)
{
    const xc_staged *staged = &((const xc_swap *)state)->staged;
    const bool up = xc_host_end(request) == XC_SRC;
    if ((up ? request->src.kind : request->dst.kind) != XCOPY_KIND_PINNED ||
        !xc_on_gpu(up ? &request->dst : &request->src))
        return "it is not between pinned memory and a GPU";
    return staged->engine.host->peer_supports(staged->via_narrow, request, (xcopy_lane *)lane);
}

static xcopy_status run_paced(const xc_swap *swap, const xcopy_request *request, xcopy_lane *lane)
{
    const uint64_t before = lane->pace;
    lane->pace = swap->pace;
    const xcopy_status status =
        swap->staged.engine.host->peer_run(swap->staged.via_narrow, request, lane);
    lane->pace = before;
    return status;
}

static xcopy_status run(void *state, const xcopy_request *request, xcopy_lane *lane)
{
    xc_swap *swap = state;
    const xc_way way = xc_swap_choose(swap, request, lane);
    if (way == XC_WAY_ENGINE)
        return swap->staged.engine.host->peer_run(swap->staged.via, request, lane);
    if (way == XC_WAY_PIECES)
        return xc_swap_pieces(swap, request, lane);
    const xcopy_status status = way == XC_WAY_KERNEL
                                    ? XCOPY_NOT_READY
                                    : xc_swap_relay(swap, request, lane, way == XC_WAY_CPU);
    return status == XCOPY_NOT_READY ? run_paced(swap, request, lane) : status;
}

const xcopy_backend *xcopy_backend_entry(void)
{
    static const xcopy_op_table views = {sizeof views, supports, run, .forms = XC_FORMS};
    static const xcopy_op_table tiles = {sizeof tiles, supports, run};
    static const xcopy_backend backend = {
        XCOPY_BACKEND_HEAD("swap"),
        .options = options,
        .option_count = OPTION_COUNT,
        .start = start,
        .stop = stop,
        .probe = probe,
        .memcpy3d = &views,
        .dma = &views,
        .gather_scatter = &tiles,
    };
    return &backend;
}
