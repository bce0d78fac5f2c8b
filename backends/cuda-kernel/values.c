#include "cuda-kernel/values.h"

#include "common/host/isa.h"
#include "common/split.h"

enum {
    TASK_VALUES = 4 << 10,
    /* From so many bytes on, threads share the work. They are awake if they checked the list. */
    SHARED_BYTES = 128 << 10,
    MOST_THREADS = 8,
};

static void copy_task(void *arg, uint64_t task, uint32_t worker)
{
    (void)worker;
    const xc_values *all = arg;
    const xc_isa *isa = xc_isa_best(XC_ISA_AVX512);
    const uint64_t first = task * TASK_VALUES, count = xc_min(all->count - first, TASK_VALUES);
    xc_rows flat = {.dst = (uint8_t *)all->dst + first * all->dst_width,
                    .src = (const uint8_t *)all->src + first * all->src_width,
                    .width = count * all->dst_width,
                    .count = 1,
                    .cache = all->streamed ? XC_CACHE_STREAM : 0};
    int32_t narrow[TASK_VALUES];
    if (all->dst_width < all->src_width) {
        /* Every host of a GPU keeps a number's low bytes first. */
        isa->copy_rows(&(xc_rows){(uint8_t *)narrow, flat.src, sizeof(int32_t), sizeof(int64_t),
                                  sizeof(int32_t), count});
        flat.src = (const uint8_t *)narrow;
    }
    isa->copy_rows(&flat);
    if (all->streamed)
        xc_stream_fence();
}

void xc_values_copy(const xcopy_host *host, xc_values values)
{
    const bool shared = values.count * values.src_width >= SHARED_BYTES;
    host->parallel(host, xc_divide_up(values.count, TASK_VALUES),
                   shared ? (uint32_t)xc_min(host->cpus, MOST_THREADS) : 1, copy_task, &values);
}
