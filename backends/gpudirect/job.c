#include "job.h"

#include <pthread.h>
#include <string.h>

#include "common/lists.h"
#include "common/split.h"

enum {
    ALIGNMENT = 16,
    PADDING = 4 * ALIGNMENT, /* a launch has at most four tables and lists */
    MOST_BLOCKS = 1 << 20,
};

extern const unsigned char xc_gpudirect_fatbin[];

/* One for the process, and never unloaded: a graph that holds its kernels may outlive a context. */
static CUlibrary loaded;
static pthread_mutex_t loaded_lock = PTHREAD_MUTEX_INITIALIZER;

static xcopy_status find_kernel(xc_gpudirect *self, const char *name, CUkernel *kernel)
{
    xcopy_status status = XCOPY_OK;
    pthread_mutex_lock(&loaded_lock);
    CUlibrary library = loaded;
    if (!library)
        status = XC_CU(self->host->fail, LibraryLoadData, &library, xc_gpudirect_fatbin, NULL, NULL,
                       0, NULL, NULL, 0);
    if (status == XCOPY_OK)
        loaded = library;
    pthread_mutex_unlock(&loaded_lock);
    if (status != XCOPY_OK)
        return status;
    return XC_CU(self->host->fail, LibraryGetKernel, kernel, library, name);
}

xcopy_status xc_job_open(xc_job *job, const xcopy_request *request, const char *kernel,
                         uint64_t piece_bytes)
{
    job->share->team_size = 1;
    while (job->share->team_size < 32 && job->share->team_size * UINT64_C(16) < piece_bytes)
        job->share->team_size *= 2;
    const xcopy_status status = find_kernel(job->self, kernel, &job->kernel);
    if (status != XCOPY_OK || !xc_lists_ordered(request))
        return status;
    return job->self->host->status_word(job->lane, &job->share->status);
}

xcopy_status xc_job_next(xc_job *job, uint64_t table_bytes)
{
    const xcopy_host *host = job->self->host;
    xc_job_share *share = job->share;
    const uint64_t room = host->table_limit - table_bytes - PADDING;
    share->first = share->end;
    uint64_t entries = job->count - share->first;
    if (entries * job->entry_bytes > room)
        entries = room / job->entry_bytes;
    share->end += entries;
    job->used = 0;
    return host->scratch(job->lane, table_bytes + entries * job->entry_bytes + PADDING,
                         XCOPY_SCRATCH_DEVICE, &job->scratch);
}

void *xc_job_table(xc_job *job, uint64_t bytes, const void **on_gpu)
{
    const uint64_t offset = job->used;
    job->used += xc_round_up(bytes, ALIGNMENT);
    *on_gpu = (char *)job->scratch.device + offset;
    return (char *)job->scratch.pinned + offset;
}

const void *xc_job_list(xc_job *job, const xcopy_list_view *list, uint64_t values_per_entry)
{
    const uint64_t each = xc_list_bytes(list) * values_per_entry;
    if (!each)
        return list->ptr;
    const uint64_t skipped = job->share->first * each, bytes = job->share->end * each - skipped;
    const void *on_gpu;
    memcpy(xc_job_table(job, bytes, &on_gpu), (const char *)list->ptr + skipped, bytes);
    return (const void *)((uintptr_t)on_gpu - skipped);
}

xcopy_status xc_job_launch(xc_job *job, void *argument)
{
    const xcopy_host *host = job->self->host;
    const xcopy_status status = XC_CU(host->fail, MemcpyHtoDAsync, (CUdeviceptr)job->scratch.device,
                                      job->scratch.pinned, job->used, job->lane->stream);
    if (status != XCOPY_OK)
        return status;
    const xc_job_share *share = job->share;
    const uint64_t teams = XC_JOB_THREADS / share->team_size;
    const uint64_t blocks = xc_divide_up((share->end - share->first) * share->pieces, teams);
    return XC_CU(host->fail, LaunchKernel, (CUfunction)job->kernel,
                 (unsigned)xc_min(blocks, MOST_BLOCKS), 1, 1, XC_JOB_THREADS, 1, 1, 0,
                 job->lane->stream, &argument, NULL);
}
