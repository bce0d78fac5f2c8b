/* Says where a pointer leads. Nothing is cached, since an address may be freed and come back. */
#include <errno.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "internal.h"

enum {
    /* A framework's tensor may span thousands of mappings, and to ask about each takes 0.3 µs. */
    SAMPLES = 4
};

typedef struct piece {
    xcopy_extent extent;        /* of one allocation, registration or mapping; empty if pageable */
    uintptr_t range, range_end; /* the allocation, or the reservation that it is mapped in */
    bool hole;                  /* reserved for the GPU, but not mapped */
} piece;

/* Some systems map registered memory at another address. Only a current context tells. */
static bool has_one_address(uintptr_t at, CUdeviceptr on_device, CUcontext context)
{
    CUpointer_attribute name = CU_POINTER_ATTRIBUTE_DEVICE_POINTER;
    if (!on_device && context && xc_cu.CtxPushCurrent(context) == CUDA_SUCCESS) {
        xc_cu.PointerGetAttributes(1, &name, (void *[]){&on_device}, at);
        xc_cu.CtxPopCurrent(&context);
    }
    return on_device == at || (!on_device && !context);
}

atomic_bool xc_has_read_only;

/*
 * A reservation is backed only where it is mapped, and may be mapped or registered read-only. Each
 * attribute costs time, so plain memory is spared these.
 */
static void describe_mapping(uintptr_t at, xcopy_extent *extent)
{
    static CUpointer_attribute names[] = {CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR,
                                          CU_POINTER_ATTRIBUTE_MAPPING_SIZE,
                                          CU_POINTER_ATTRIBUTE_ACCESS_FLAGS};
    CUdeviceptr start = 0;
    size_t bytes = 0;
    unsigned rights = 0;
    if (xc_cu.PointerGetAttributes(XC_COUNT_OF(names), names, (void *[]){&start, &bytes, &rights},
                                   at))
        return;
    if (rights == CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READ)
        extent->place.flags |= XCOPY_PLACE_READ_ONLY;
    if (extent->place.context || at - start >= bytes)
        return;
    extent->start = xc_max(extent->start, start);
    extent->end = xc_min(extent->end, start + bytes);
}

static CUresult describe(uintptr_t at, piece *found)
{
    static CUpointer_attribute names[] = {
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE,      CU_POINTER_ATTRIBUTE_CONTEXT,
        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,   CU_POINTER_ATTRIBUTE_IS_MANAGED,
        CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE,
        CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
    };
    unsigned type = 0, managed = 0;
    CUcontext context = NULL;
    int device = 0;
    CUdeviceptr start = 0, on_device = 0;
    size_t bytes = 0;
    void *values[] = {&type, &context, &device, &managed, &start, &bytes, &on_device};
    const CUresult result =
        xc_cu.PointerGetAttributes(sizeof names / sizeof *names, names, values, at);

    *found = (piece){{XC_PAGEABLE}, start, start + bytes, !type && bytes};
    const bool pinned = type == CU_MEMORYTYPE_HOST && !managed;
    if (result || !type || at - start >= bytes ||
        (pinned && !has_one_address(at, on_device, context)))
        return result;
    found->extent = (xcopy_extent){
        .place = {.kind = pinned ? XCOPY_KIND_PINNED : XCOPY_KIND_DEVICE,
                  .device = device < 0 ? 0 : device,
                  .flags = managed ? XCOPY_PLACE_MANAGED : 0,
                  .context = context},
        .start = start,
        .end = start + bytes,
    };
    if (!context || (pinned && xc_has_read_only))
        describe_mapping(at, &found->extent);
    return CUDA_SUCCESS;
}

/* Registrations and mappings may adjoin on purpose; two allocations do so only by chance. */
static bool continues(const piece *first, const piece *next)
{
    const xcopy_place *a = &first->extent.place, *b = &next->extent.place;
    if (a->kind != b->kind)
        return false;
    if (a->kind == XCOPY_KIND_PINNED)
        return true;
    return a->device == b->device && (first->range == next->range || (!a->context && !b->context));
}

static xcopy_status refuse_range(const xc_cuda *cuda, uintptr_t start, uintptr_t end,
                                 uintptr_t limit)
{
    return cuda->fail(XCOPY_ERR_RANGE,
                      "needs %" PRIuPTR " bytes from %#" PRIxPTR
                      ", but the device memory there ends after %" PRIuPTR,
                      end - start, start, limit - start);
}

/*
 * Follows a range that goes on past its first piece. Within a reservation, it asks only about
 * evenly spaced samples and the last byte, so a hole between two samples goes unseen.
 */
static xcopy_status extend(const xc_cuda *cuda, const piece *first, uintptr_t start, uintptr_t end,
                           xcopy_extent *extent)
{
    uint64_t step = (end - start) / SAMPLES;
    uintptr_t at = start, range_end = first->range_end;
    while (extent->end < end) {
        piece next;
        at = xc_max(extent->end, xc_min(xc_add(at, step), xc_min(end, range_end) - 1));
        XC_TRY(xc_driver_check(cuda->fail, describe(at, &next), "cuPointerGetAttributes"));
        extent->place.flags |= next.extent.place.flags & XCOPY_PLACE_READ_ONLY;
        if (next.range != first->range)
            extent->place.flags |= XCOPY_PLACE_SEAM;
        if (continues(first, &next)) {
            extent->end = next.extent.end;
            range_end = next.range_end;
        } else if (at > extent->end) {
            at = step = 0; /* walk every piece, to say where the memory ends */
        } else if (xc_on_gpu(&extent->place)) {
            return refuse_range(cuda, start, end, extent->end);
        } else {
            *extent = (xcopy_extent){
                {XCOPY_KIND_HOST, XCOPY_HOST, extent->place.flags | XCOPY_PLACE_SEAM}, start, end};
        }
    }
    return XCOPY_OK;
}

/* The kernel reads the new signal mask before it refuses `how`, so this changes nothing. */
static bool cpu_can_read(uintptr_t at)
{
    const int saved = errno;
    const bool readable =
        syscall(SYS_rt_sigprocmask, -1, at & ~(uintptr_t)7, NULL, 8L) == 0 || errno != EFAULT;
    errno = saved;
    return readable;
}

/*
 * Memory that a graph allocates is unknown to the driver until the graph runs. It lies in addresses
 * that are reserved, and that the CPU cannot read. Its GPU is taken to be the caller's.
 */
static xcopy_status find_unbacked(const xc_cuda *cuda, xcopy_extent *extent)
{
    if (extent->start == extent->end || cpu_can_read(extent->start) ||
        cpu_can_read(extent->end - 1))
        return XCOPY_OK;
    const uintptr_t page = extent->start - extent->start % sysconf(_SC_PAGESIZE);
    if (msync((void *)page, 1, MS_ASYNC))
        return XCOPY_OK;
    extent->place = (xcopy_place){XCOPY_KIND_DEVICE, .flags = XCOPY_PLACE_UNBACKED};
    return xc_device_in_use(cuda, &extent->place.device);
}

/* The driver will not answer a forked child, to which the parent's GPU memory is a hole. */
XC_SIDE_PATH static xcopy_status lookup_in_child(const xc_cuda *cuda, uintptr_t start,
                                                 uintptr_t end)
{
    return start == end || (cpu_can_read(start) && cpu_can_read(end - 1))
               ? XCOPY_OK
               : xc_process_refuse_child(cuda);
}

XC_HOT_PATH xcopy_status xc_lookup(void *state, const void *ptr, uint64_t bytes,
                                   xcopy_extent *extent)
{
    const uintptr_t start = (uintptr_t)ptr, end = start + xc_min(bytes, UINTPTR_MAX - start);
    piece first;
    const CUresult result = xc_forked ? CUDA_ERROR_NOT_INITIALIZED : describe(start, &first);
    if (!result && first.extent.place.kind != XCOPY_KIND_HOST) {
        *extent = first.extent;
        return end <= extent->end ? XCOPY_OK : extend(state, &first, start, end, extent);
    }

    const xc_cuda *cuda = state;
    if (!result && first.hole)
        return refuse_range(cuda, start, end, start);
    *extent = (xcopy_extent){XC_PAGEABLE, start, end};
    switch (result) {
    case CUDA_SUCCESS:
        return find_unbacked(cuda, extent);
    case CUDA_ERROR_NOT_INITIALIZED:
        return xc_forked || xc_maybe_forked ? lookup_in_child(cuda, start, end) : XCOPY_OK;
    /* A driver that is not running owns no memory. */
    case CUDA_ERROR_DEINITIALIZED:
    case CUDA_ERROR_NO_DEVICE:
    case CUDA_ERROR_STUB_LIBRARY:
    case CUDA_ERROR_SYSTEM_DRIVER_MISMATCH:
        return XCOPY_OK;
    default:
        return xc_driver_check(cuda->fail, result, "cuPointerGetAttributes");
    }
}
