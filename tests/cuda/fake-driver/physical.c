/* Physical memory for mappings and tile pools. It lies in a file, so it can be shared. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fake.h"

/* The file is longer than the memory by its GPU's ordinal plus one. */
static CUresult adopt(int fd, CUmemGenericAllocationHandle *handle)
{
    struct stat file;
    if (fstat(fd, &file) || file.st_size < FAKE_GRAIN ||
        (uint64_t)file.st_size % FAKE_GRAIN - 1 >= (uint64_t)fake.gpus) {
        close(fd);
        return CUDA_ERROR_INVALID_VALUE;
    }
    fake_physical *physical = fake_alloc(sizeof *physical);
    physical->fd = fd;
    physical->device = (int)(file.st_size % FAKE_GRAIN) - 1;
    physical->bytes = file.st_size - physical->device - 1;
    physical->data = mmap(NULL, physical->bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    fake_insist(physical->data != MAP_FAILED, "out of address space");
    physical->references = 1;
    fake.stats.live++;
    *handle = (uintptr_t)physical;
    return CUDA_SUCCESS;
}

void fake_physical_drop(fake_physical *physical)
{
    fake_insist(physical->references > 0, "physical memory was released twice");
    if (--physical->references)
        return;
    munmap(physical->data, physical->bytes);
    close(physical->fd);
    fake_free(physical);
    fake.stats.live--;
}

static CUresult granularity(size_t *bytes, const CUmemAllocationProp *prop,
                            CUmemAllocationGranularity_flags option)
{
    (void)prop, (void)option;
    ENTER(FALLIBLE);
    *bytes = FAKE_GRAIN;
    return CUDA_SUCCESS;
}

static CUresult create(CUmemGenericAllocationHandle *handle, size_t bytes,
                       const CUmemAllocationProp *prop, unsigned long long flags)
{
    ENTER(FALLIBLE);
    NEED(bytes && bytes % FAKE_GRAIN == 0 && !flags &&
         prop->location.type == CU_MEM_LOCATION_TYPE_DEVICE);
    if (bytes > FAKE_MEMORY)
        return CUDA_ERROR_OUT_OF_MEMORY;
    const int fd = memfd_create("fake-gpu", MFD_CLOEXEC);
    fake_insist(fd >= 0 && ftruncate(fd, (off_t)bytes + prop->location.id + 1) == 0,
                "out of files");
    TRY(adopt(fd, handle));
    fake_physical *physical = (fake_physical *)*handle;
    physical->tile_pool = prop->allocFlags.usage & CU_MEM_CREATE_USAGE_TILE_POOL;
    /* New tiles hold rubbish, as real ones may. */
    for (size_t at = 0; physical->tile_pool && at < bytes; at += FAKE_TILE)
        physical->data[at] = 0xfa;
    return CUDA_SUCCESS;
}

static CUresult release(CUmemGenericAllocationHandle handle)
{
    ENTER(0);
    fake_physical_drop((fake_physical *)handle);
    return CUDA_SUCCESS;
}

static CUresult export_fd(void *fd, CUmemGenericAllocationHandle handle,
                          CUmemAllocationHandleType type, unsigned long long flags)
{
    ENTER(FALLIBLE);
    NEED(type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR && !flags);
    *(int *)fd = fcntl(((fake_physical *)handle)->fd, F_DUPFD_CLOEXEC, 0);
    return CUDA_SUCCESS;
}

static CUresult import_fd(CUmemGenericAllocationHandle *handle, void *fd,
                          CUmemAllocationHandleType type)
{
    ENTER(FALLIBLE);
    NEED(type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR);
    return adopt(fcntl((int)(intptr_t)fd, F_DUPFD_CLOEXEC, 0), handle);
}

const fake_call fake_physical_calls[] = {
    CALL(MemGetAllocationGranularity, 10020, granularity),
    CALL(MemCreate, 10020, create),
    CALL(MemRelease, 10020, release),
    CALL(MemExportToShareableHandle, 10020, export_fd),
    CALL(MemImportFromShareableHandle, 10020, import_fd),
    {0},
};
