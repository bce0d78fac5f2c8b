/*
 * The driver, used directly, so that no backend sets up or reads back its own test.
 * A call that fails says why in xcopy_error_message(). Built without CUDA, all of them fail.
 */
#ifndef XCOPY_CONFORM_GPU_H
#define XCOPY_CONFORM_GPU_H

#include <xcopy/xcopy.h>

/* A CUDA context, and a stream in it. */
typedef struct cf_stream {
    void *context;
    void *stream;
} cf_stream;

#define CF_LEGACY_STREAM ((void *)1)
#define CF_THREAD_STREAM ((void *)2)

/* A context of its own, with a stream and `bytes` of device memory. */
typedef struct cf_gpu {
    cf_stream lane;
    void *memory;
    int device;
    bool primary;
} cf_gpu;

/* Whether or not it succeeds, close what it was given. */
xcopy_status cf_gpu_open(int device, bool primary, uint64_t bytes, cf_gpu *gpu);
void cf_gpu_close(const cf_gpu *gpu);

xcopy_status cf_gpu_push(void *context);
void cf_gpu_pop(void);

/* A box of one level of an array, and the host memory that holds that whole level, packed. */
typedef struct cf_transfer {
    uint8_t *host;
    uint64_t row_pitch, rows;
    uint64_t x, y, z, width, height, depth; /* x and width in bytes */
    uint32_t level;
    bool upload;
} cf_transfer;

xcopy_status cf_gpu_transfer(cf_stream lane, const xcopy_array_info *array, const cf_transfer *box);
xcopy_status cf_gpu_copy(cf_stream lane, void *dst, const void *src, uint64_t bytes);
xcopy_status cf_gpu_call(cf_stream lane, void (*fn)(void *arg), void *arg);
xcopy_status cf_gpu_wait(cf_stream lane);

xcopy_status cf_graph_begin(cf_stream lane);
xcopy_status cf_graph_end(cf_stream lane, void **graph);
xcopy_status cf_graph_launch(cf_stream lane, void *graph);
void cf_graph_release(void *graph);

#endif
