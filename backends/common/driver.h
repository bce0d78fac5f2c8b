/*
 * The CUDA driver, loaded at run time.
 *
 * After xc_driver_load(), `xc_cu.MemAlloc` is cuMemAlloc, and so on for each row of
 * driver_calls.h. The null stream is the legacy one. A CUdevice is the GPU's ordinal.
 */
#ifndef XCOPY_COMMON_DRIVER_H
#define XCOPY_COMMON_DRIVER_H

#include <cuda.h>
#include <cudaTypedefs.h>

#include <xcopy/base.h>

#if CUDA_VERSION < 12080
#error                                                                                             \
    "xcopy needs the headers of CUDA 12.8 or later; configure with -DXCOPY_CUDA=OFF to go without"
#endif

#ifdef __cplusplus
extern "C" {
#endif

enum {
    XC_MAX_GPUS = 64
};

/* The batch calls lost an argument in CUDA 13, and earlier headers have only the first form. */
typedef PFN_cuMemcpyBatchAsync_v12080 xc_MemcpyBatchAsync12;
typedef PFN_cuMemcpy3DBatchAsync_v12080 xc_Memcpy3DBatchAsync12;
typedef CUresult (*xc_MemcpyBatchAsync13)(CUdeviceptr *dsts, CUdeviceptr *srcs, size_t *sizes,
                                          size_t count, CUmemcpyAttributes *attributes,
                                          size_t *firsts, size_t attribute_count, CUstream stream);
typedef CUresult (*xc_Memcpy3DBatchAsync13)(size_t count, CUDA_MEMCPY3D_BATCH_OP *ops,
                                            unsigned long long flags, CUstream stream);

typedef struct xc_driver {
    int version; /* 13000 for CUDA 13.0 */
#define NEED(name, version) PFN_cu##name##_v##version name;
#define MAY(name, version) NEED(name, version)
#define MAY_AS(field, name, version) xc_##field field;
#include "driver_calls.h"
} xc_driver;

extern xc_driver xc_cu;

/* xcopy_host's `fail`, or xcopy_error_set(). */
typedef xcopy_status xc_fail_fn(xcopy_status status, const char *format, ...) XCOPY_PRINTF(2, 3);

/* Fills in xc_cu, once, without initialising CUDA. The only failure is XCOPY_ERR_UNAVAILABLE. */
xcopy_status xc_driver_load(xc_fail_fn *fail);

/* Describes a failed call, named as in "cuMemAlloc", and returns the nearest status. */
__attribute__((cold)) xcopy_status xc_driver_fail(xc_fail_fn *fail, CUresult result,
                                                  const char *call);

static inline xcopy_status xc_driver_check(xc_fail_fn *fail, CUresult result, const char *call)
{
    if (result == CUDA_SUCCESS)
        return XCOPY_OK;
    const xcopy_status status = xc_driver_fail(fail, result, call);
    return status == XCOPY_OK ? XCOPY_ERR_DRIVER : status; /* lets analysers see a failure */
}

/* Calls the driver, and gives a status: XC_CU(host->fail, MemAlloc, &ptr, bytes). */
#define XC_CU(fail, name, ...) xc_driver_check(fail, xc_cu.name(__VA_ARGS__), "cu" #name)

/* The same for an entry point that may be missing, which is XCOPY_ERR_UNAVAILABLE. */
#define XC_CU_MAY(fail, name, ...)                                                                 \
    xc_driver_check(fail, xc_cu.name ? xc_cu.name(__VA_ARGS__) : CUDA_ERROR_NOT_SUPPORTED,         \
                    "cu" #name)

/*
 * While any thread captures a graph, CUDA forbids all threads to allocate, free, poll or wait,
 * and ruins the capture if one does. Within a scope they may, and `context` (if any) is current.
 */
typedef struct xc_scope {
    CUstreamCaptureMode mode;
    bool pushed;
} xc_scope;

CUresult xc_scope_try(CUcontext context, xc_scope *scope);
void xc_scope_leave(xc_scope *scope);

/*
 * Frees memory of cuMemAlloc that no work uses, in the current context. Unlike cuMemFree, it waits
 * for no stream. False if the driver cannot.
 */
bool xc_driver_free_at_once(CUdeviceptr ptr);

/* Every real driver has the calls that load and launch kernels; a stand-in for tests may not. */
static inline bool xc_driver_has_kernels(void)
{
    return xc_cu.LaunchKernel != NULL;
}

/* The batch calls came with CUDA 12.8. They refuse the legacy stream and graph capture. */
static inline bool xc_driver_has_batch(void)
{
    return xc_cu.MemcpyBatchAsync13 || xc_cu.MemcpyBatchAsync12;
}

/* Whichever form the driver has. Sources are read in stream order; `flags` are CUmemcpyFlags. */
CUresult xc_driver_batch(CUdeviceptr *dsts, CUdeviceptr *srcs, size_t *sizes, size_t count,
                         unsigned flags, CUstream stream);
CUresult xc_driver_batch_3d(CUDA_MEMCPY3D_BATCH_OP *ops, size_t count, CUstream stream);

#ifdef __cplusplus
}
#endif

#endif
