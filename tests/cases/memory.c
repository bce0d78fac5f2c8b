/* Memory that is not one plain allocation: seams, reused addresses, and CUDA's other allocators. */
#include "fixture.h"

#include <string.h>
#include <sys/mman.h>

#include "common/driver.h"

#define assert_cu(name, ...) assert_ok(XC_CU_MAY(xcopy_error_set, name, __VA_ARGS__))

enum {
    PAGE = 4096,
    ACROSS = 2 * PAGE, /* bytes that are copied across a seam */
    HALF = 4 << 20,
    GRAIN = 2 << 20, /* of the driver's virtual memory */
};

/* Copies to and from `middle`, flat and as two blocks. */
static void check_across(uint8_t *middle)
{
    uint8_t *device = allocate(XCOPY_KIND_DEVICE, ACROSS), *seam = middle - PAGE;
    for (uint64_t n = 0; n < 4; n++) {
        uint8_t *src = n % 2 ? device : seam, *dst = n % 2 ? seam : device;
        const uint8_t *data = allocate_random(ACROSS, n);
        transfer(src, data, PAGE);
        transfer(src + PAGE, data + PAGE, PAGE);
        if (n < 2 && under_test->abilities & BOXES)
            assert_ok(test_copy(rig.ctx, dst, src, ACROSS, queue));
        else
            assert_ok(
                xcopy_dma(rig.ctx,
                          xcopy_dma_params(.src = {src, .element_size = PAGE, .count = 2},
                                           .dst = {dst, .element_size = PAGE, .count = 2},
                                           .count = 2, .src_index = {(const int32_t[]){0, 1}}),
                          queue));
        assert_holds(dst, data, PAGE);
        assert_holds(dst + PAGE, data + PAGE, PAGE);
    }
}

static void check_halves(bool first, bool second)
{
    uint8_t *host =
        mmap(NULL, 2ul * HALF, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(host != MAP_FAILED);
    xcopy_buffer *halves[2] = {0};
    if (first)
        assert_ok(xcopy_buffer_register(rig.ctx, host, HALF, &halves[0]));
    if (second)
        assert_ok(xcopy_buffer_register(rig.ctx, host + HALF, HALF, &halves[1]));
    check_across(host + HALF);
    assert_ok(xcopy_buffer_release(halves[0], NULL));
    assert_ok(xcopy_buffer_release(halves[1], NULL));
    munmap(host, 2ul * HALF);
}

static void a_copy_can_span_two_registrations(void **state)
{
    (void)state;
    check_halves(true, true);
}

static void a_copy_can_span_pinned_and_pageable_memory(void **state)
{
    (void)state;
    check_halves(true, false);
    check_halves(false, true);
}

/* Maps the grains of a reservation that `mask` has a bit for, each from its own allocation. */
static uint8_t *map_grains(unsigned count, unsigned mask)
{
    if (!xc_cu.MemMap)
        skip();
    const CUmemAllocationProp prop = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .location.type = CU_MEM_LOCATION_TYPE_DEVICE};
    const CUmemAccessDesc access = {prop.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUdeviceptr base = 0;
    assert_cu(MemAddressReserve, &base, (size_t)count * GRAIN, 0, 0, 0);
    for (size_t i = 0; i < count; i++) {
        CUmemGenericAllocationHandle handle = 0;
        if (!(mask >> i & 1))
            continue;
        assert_cu(MemCreate, &handle, GRAIN, &prop, 0);
        assert_cu(MemMap, base + i * GRAIN, GRAIN, 0, handle, 0);
        assert_cu(MemSetAccess, base + i * GRAIN, GRAIN, &access, 1);
        assert_cu(MemRelease, handle);
    }
    return (uint8_t *)base;
}

static void unmap_grains(const uint8_t *base, unsigned count, unsigned mask)
{
    for (size_t i = 0; i < count; i++)
        if (mask >> i & 1)
            assert_cu(MemUnmap, (CUdeviceptr)base + i * GRAIN, GRAIN);
    assert_cu(MemAddressFree, (CUdeviceptr)base, (size_t)count * GRAIN);
}

static void a_copy_can_span_two_device_mappings(void **state)
{
    (void)state;
    uint8_t *base = map_grains(2, 3);
    check_across(base + GRAIN);
    unmap_grains(base, 2, 3);
}

static void rows_can_end_at_an_unmapped_device_page(void **state)
{
    (void)state;
    uint8_t *base = map_grains(5, 10);
    check_edges(base + GRAIN, base + 3ul * GRAIN, GRAIN);
    unmap_grains(base, 5, 10);
}

static void managed_and_stream_ordered_memory_work(void **state)
{
    (void)state;
    if (!xc_cu.MemAllocManaged || !xc_cu.MemAllocAsync)
        skip();
    const cf_stream lane = rig.lanes[CF_CREATED_QUEUE];
    CUdeviceptr managed = 0, ordered = 0;
    assert_ok(cf_gpu_push(lane.context));
    assert_cu(MemAllocManaged, &managed, ACROSS, CU_MEM_ATTACH_GLOBAL);
    assert_cu(MemAllocAsync, &ordered, ACROSS, lane.stream);
    cf_gpu_pop();
    assert_ok(cf_gpu_wait(lane));
    check_across((uint8_t *)managed + PAGE);
    check_across((uint8_t *)ordered + PAGE);
    assert_ok(cf_gpu_push(lane.context));
    assert_cu(MemFree, managed);
    assert_cu(MemFreeAsync, ordered, lane.stream);
    cf_gpu_pop();
}

/* One host address is pinned and pageable by turns, and freed device addresses come back. */
static void a_reused_address_is_looked_up_afresh(void **state)
{
    (void)state;
    uint8_t *host = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(host != MAP_FAILED);
    uint8_t *device = allocate(XCOPY_KIND_DEVICE, PAGE), want[PAGE];
    for (uint64_t round = 0, r = 0; round < 1000; round++) {
        const uint64_t pick = test_random(&r) % 16, bytes = 1 + test_random(&r) % PAGE;
        xcopy_buffer *buffer = NULL;
        if (pick == 0)
            assert_ok(xcopy_buffer_register(rig.ctx, host, PAGE, &buffer));
        else if (pick < 12)
            assert_ok(xcopy_buffer_create(
                rig.ctx,
                xcopy_buffer_params(.bytes = bytes, .kind = pick == 1  ? XCOPY_KIND_PINNED
                                                            : pick < 6 ? XCOPY_KIND_HOST
                                                                       : XCOPY_KIND_DEVICE),
                &buffer));
        uint8_t *src = buffer ? xcopy_buffer_ptr(buffer) : host;
        test_fill_random(want, bytes, round);
        transfer(src, want, bytes);
        assert_ok(test_copy(rig.ctx, device, src, bytes, queue));
        assert_ok(xcopy_buffer_release(buffer, pick ? queue : NULL));
        assert_holds(device, want, bytes);
    }
    munmap(host, PAGE);
}

const known_case memory_cases[] = {
    KNOWN_CASE(a_copy_can_span_two_registrations, GPU),
    KNOWN_CASE(a_copy_can_span_pinned_and_pageable_memory, PAGEABLE),
    KNOWN_CASE(a_copy_can_span_two_device_mappings, GPU),
    KNOWN_CASE(rows_can_end_at_an_unmapped_device_page, GPU),
    KNOWN_CASE(managed_and_stream_ordered_memory_work, GPU),
    KNOWN_CASE(a_reused_address_is_looked_up_afresh, PAGEABLE),
    {0},
};
