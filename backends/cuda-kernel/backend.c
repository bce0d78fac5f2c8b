/* The cuda-kernel backend: copies by kernels, on device memory, pinned memory and surfaces. */
#include <stdio.h>
#include <stdlib.h>

#include "base/request.h"
#include "base/try.h"
#include "common/lists.h"
#include "cuda-kernel/gpu.h"
#include "cuda-kernel/launch.h"
#include "cuda-kernel/patch_plan.h"

enum {
    OPTION_MAX_SMS,
    OPTION_MAX_SMS_PCIE,
    OPTION_COUNT
};

enum {
    MOST_SMS = 4096,
    /*
     * What `max_sms_pcie = auto` allows: enough to fill the link, and more for shorter runs. Reads
     * wait for the host and writes do not, so a slow host needs more SMs to read from.
     */
    AUTO_SMS_WRITING = 4,
    AUTO_SMS_READING = 16,
    AUTO_SMS_USUAL = 32,
    AUTO_SMS_MANY = 64,
    /*
     * When paced: so few that a model can often spare them, and that catching up after a delay does
     * not flood the link. Views take one more, for their arithmetic, and long writes one fewer.
     */
    PACED_SMS_WRITING = 3,
    PACED_SMS_READING = 6,
    PACED_SMS_UNALIGNED = 8,
    PACED_RUN = 512,
    PACED_LONG_RUN = 32768,
    LONG_RUN = 4096,
    SHORT_RUN = 16,
    /* A copy of up to this many bytes is soon over, so it gains more from many than it costs. */
    BRIEF_COPY = 1 << 20,
};

static const xcopy_option options[OPTION_COUNT] = {
    [OPTION_MAX_SMS] = {"max_sms", XCOPY_OPTION_COUNT, "auto", .max = MOST_SMS},
    [OPTION_MAX_SMS_PCIE] = {"max_sms_pcie", XCOPY_OPTION_COUNT, "auto", .max = MOST_SMS},
};

typedef struct instance {
    const xcopy_host *host;
    uint32_t max_sms, max_sms_pcie; /* 0: auto */
} instance;

static xcopy_status start(const xcopy_host *host, const xcopy_option_value *values, void **state)
{
    XC_TRY(xc_gpu_start(host));
    instance *self = malloc(sizeof *self);
    if (!self)
        return host->fail(XCOPY_ERR_NO_MEMORY, "out of memory");
    *self = (instance){host, (uint32_t)values[OPTION_MAX_SMS].number,
                       (uint32_t)values[OPTION_MAX_SMS_PCIE].number};
    *state = self;
    return XCOPY_OK;
}

static void stop(void *state)
{
    free(state);
}

static uint32_t sms_over_pcie(const instance *self, uint32_t automatic)
{
    const uint32_t sms = self->max_sms_pcie ? self->max_sms_pcie : automatic;
    return self->max_sms && self->max_sms < sms ? self->max_sms : sms;
}

static xcopy_status probe(void *state, char *line, size_t capacity)
{
    const instance *self = state;
    char gpus[256];
    XC_TRY(xc_gpu_probe(self->host, gpus, sizeof gpus));
    char sms[32] = "all";
    if (self->max_sms)
        snprintf(sms, sizeof sms, "up to %u", self->max_sms);
    snprintf(line, capacity, "kernels on %s: %s SMs, and up to %u over PCIe", gpus, sms,
             sms_over_pcie(self, AUTO_SMS_MANY));
    return XCOPY_OK;
}

static bool is_paced(const xcopy_request *request, const xcopy_lane *lane)
{
    return lane->pace && request->bytes > BRIEF_COPY && xc_request_crosses_pcie(request);
}

static uint32_t paced_sms(const xcopy_request *request, bool reads)
{
    if (xc_has_views(request))
        return (reads ? PACED_SMS_READING : PACED_SMS_WRITING) + 1;
    return reads ? PACED_SMS_READING : PACED_SMS_WRITING - (request->run >= PACED_LONG_RUN);
}

static void limit_over_pcie(const instance *self, xc_kernel_call *call)
{
    const xcopy_request *request = call->request;
    const bool many = request->run < SHORT_RUN || request->bytes <= BRIEF_COPY ||
                      request->op == XCOPY_OP_GATHER_SCATTER;
    const bool reads = xc_across_pcie(&request->src);
    const uint32_t few = reads ? AUTO_SMS_READING : AUTO_SMS_WRITING;
    call->sms = sms_over_pcie(self, many ? AUTO_SMS_MANY : AUTO_SMS_USUAL);
    call->sms_deep = many || request->run < LONG_RUN ? call->sms : sms_over_pcie(self, few);
    if (many || !is_paced(request, call->lane))
        return;

    if (request->run >= PACED_RUN)
        call->sms = sms_over_pcie(self, PACED_SMS_UNALIGNED);
    if (request->run >= PACED_RUN ||
        (xc_has_views(request) && (reads ? request->src_run : request->dst_run) >= PACED_RUN))
        call->sms_deep = sms_over_pcie(self, paced_sms(request, reads));
}

static void call_init(xc_kernel_call *call, const instance *self, const xcopy_request *request,
                      xcopy_lane *lane)
{
    *call = (xc_kernel_call){self->host, request, lane, self->max_sms, self->max_sms};
    if (xc_request_crosses_pcie(request))
        limit_over_pcie(self, call);
}

static bool reaches_lists(const xcopy_request *request)
{
    const xc_lists lists = xc_request_lists(request);
    for (size_t i = 0; i < lists.count; i++)
        if (xc_list_ordered(lists.list[i].view) &&
            lists.list[i].view->place.reach != XCOPY_REACH_MAPPED)
            return false;
    return true;
}

static const char *request_supports(const xcopy_request *request, const xcopy_lane *lane)
{
    if (lane->device == XCOPY_HOST)
        return "the work is not on a GPU";
    if (request->src.reach != XCOPY_REACH_MAPPED)
        return "kernels cannot reach the source";
    if (request->dst.reach != XCOPY_REACH_MAPPED)
        return "kernels cannot reach the destination";
    if (xc_may_have_lists(request) && !reaches_lists(request))
        return "kernels cannot reach a device list";
    return xc_gpu_declines(lane);
}

static const char *array_supports(const xcopy_array_view *array, uint32_t level)
{
    return array && !array->level[level].surface ? "an array has no surface access" : NULL;
}

XC_HOT_PATH static const char *boxes_supports(void *state, const xcopy_request *request,
                                              const xcopy_lane *lane)
{
    (void)state;
    const char *why = request_supports(request, lane);
    if (!xc_request_has_arrays(request))
        return why;
    for (size_t i = 0; !why && i < request->memcpy3d.count; i++) {
        const xcopy_box *box = &request->memcpy3d.boxes[i];
        why = array_supports(box->src.array, box->src.level);
        if (!why)
            why = array_supports(box->dst.array, box->dst.level);
    }
    return why;
}

static const char *dma_supports(void *state, const xcopy_request *request, const xcopy_lane *lane)
{
    (void)state;
    return request_supports(request, lane);
}

static const char *tiles_supports(void *state, const xcopy_request *request, const xcopy_lane *lane)
{
    (void)state;
    const xcopy_tile_work *work = &request->gather_scatter;
    const char *why = request_supports(request, lane);
    if (xc_has_patches(request))
        return why;
    for (uint64_t i = 0; !why && i < work->image_count && work->images[i].array; i++)
        why = array_supports(work->images[i].array, work->images[i].level);
    return why;
}

static xcopy_status run(void *state, const xcopy_request *request, xcopy_lane *lane)
{
    xc_kernel_call call;
    call_init(&call, state, request, lane);
    if (is_paced(request, lane))
        XC_TRY(xc_rate_find(&call));
    if (request->flags & XC_ELEMENT_FORMS)
        return xc_patches_run(&call);
    if (xc_has_views(request))
        return xc_views_run(&call);
    if (request->op == XCOPY_OP_MEMCPY3D)
        return xc_boxes_run(&call);
    return request->op == XCOPY_OP_DMA ? xc_dma_run(&call) : xc_tiles_run(&call);
}

static xcopy_status prepare(void *state, const xcopy_request *request, xcopy_lane *lane,
                            const void **prepared)
{
    xc_kernel_call call;
    call_init(&call, state, request, lane);
    if (request->flags & XC_ELEMENT_FORMS)
        return XCOPY_OK;
    if (xc_has_views(request))
        return xc_views_prepare(&call, prepared);
    if (request->op == XCOPY_OP_MEMCPY3D)
        return xc_boxes_prepare(&call, prepared);
    return request->op == XCOPY_OP_DMA ? xc_dma_prepare(&call, prepared)
                                       : xc_tiles_prepare(&call, prepared);
}

const xcopy_backend *xcopy_backend_entry(void)
{
    static const xcopy_op_table memcpy3d = {sizeof memcpy3d, boxes_supports, run, prepare,
                                            XC_FORMS | XCOPY_FORM_CONVERT};
    static const xcopy_op_table dma = {sizeof dma, dma_supports, run, prepare,
                                       XCOPY_FORM_VIEWS | XCOPY_FORM_CONVERT};
    static const xcopy_op_table tiles = {sizeof tiles, tiles_supports, run, prepare,
                                         XCOPY_FORM_PATCHES};
    static const xcopy_backend backend = {
        XCOPY_BACKEND_HEAD("cuda-kernel"),
        .options = options,
        .option_count = OPTION_COUNT,
        .start = start,
        .stop = stop,
        .probe = probe,
        .memcpy3d = &memcpy3d,
        .dma = &dma,
        .gather_scatter = &tiles,
    };
    return &backend;
}
