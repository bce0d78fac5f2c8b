/* Floats into and out of CUDA arrays. */
#include "gpu.h"

/* Reads the array out, and leaves zeros in it for the next run. */
static xcopy_status collect(const bench_job *job)
{
    bench_rig *rig = job->rig;
    CUarray array = bench_native(job->dst_array);
    XC_TRY(bench_driver_copy(job, job->boxes, array, NULL, rig->stream));
    bench_job zeros = *job;
    zeros.src = job->dst + job->dst_span;
    XC_TRY(rig->device_memory->clear(rig, zeros.src, job->bytes));
    XC_TRY(bench_driver_copy(&zeros, job->boxes, NULL, array, rig->stream));
    return rig->device_memory->wait(rig);
}

static xcopy_status add_array(bench_job *job, bool in)
{
    const bench_box *box = job->boxes;
    if (2 * job->dst_span > bench_rig_span(job->rig, XCOPY_KIND_DEVICE))
        return xcopy_error_set(XCOPY_ERR_NO_MEMORY, "it does not fit in memory; try --quick");
    XC_TRY(xcopy_array_create(job->rig->ctx,
                              xcopy_array_params(.width = (uint32_t)(box->width / sizeof(float)),
                                                 .height = (uint32_t)box->height,
                                                 .depth = box->depth > 1 ? (uint32_t)box->depth : 0,
                                                 .format = XCOPY_FORMAT_F32),
                              in ? &job->dst_array : &job->src_array));
    if (in) {
        job->collect = collect;
        return collect(job);
    }
    XC_TRY(bench_driver_copy(job, box, NULL, bench_native(job->src_array), job->rig->stream));
    return job->rig->device_memory->wait(job->rig);
}

static void run_row(bench_run *bench, unsigned dimensions, bool in, double times)
{
    if (!bench_wants(bench, "array %uD %s", dimensions, in ? "in" : "out"))
        return;
    const uint64_t edge = (dimensions == 3 ? 512 : 8192) / (bench->rig->quick ? 4 : 1);
    bench_job job = bench_job_begin(bench->rig, BENCH_D2D, 1);
    if (job.status == XCOPY_OK)
        *job.boxes = bench_box_packed(0, 0, edge * sizeof(float), edge, dimensions == 3 ? edge : 1);
    bench_job_seal(&job);
    if (job.status == XCOPY_OK)
        job.status = add_array(&job, in);
    bench_measure(bench, &job, &(bench_row){{&bench_driver}, {.times = times}});
}

void bench_array_family(bench_run *bench)
{
    run_row(bench, 3, true, 1.1);
    run_row(bench, 3, false, 1.35);
    run_row(bench, 2, true, 2.5);
    run_row(bench, 2, false, 2.5);
}
