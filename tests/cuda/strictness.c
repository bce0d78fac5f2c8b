/* The fake driver catches the faults that it is there for. Each runs in a child of its own. */
#include <signal.h>
#include <sys/wait.h>

#include <xcopy/backend.h>

#include "rig.h"

static CUdeviceptr device;
static uint8_t *pinned;

static void begin(void)
{
    rig_open(NULL);
    CU(MemAlloc, &device, 256);
    CU(MemHostAlloc, (void **)&pinned, 256, 0);
    memset(pinned, 0, 256);
}

static xcopy_status real_wait(xcopy_lane *lane)
{
    return XC_CU(xcopy_error_set, StreamSynchronize, lane->stream);
}

static xcopy_status dropped_wait(xcopy_lane *lane)
{
    (void)lane;
    return XCOPY_OK;
}

/* Runs the shipped cuda-ce on an index list that earlier work writes. Returns the byte it moved. */
static int copy_by_late_index(void *wait)
{
    begin();
    rig_move((void *)device, (uint8_t[]){10, 11, 0, 0, 1, 0, 0, 0}, 8);
    CU(MemcpyAsync, (CUdeviceptr)pinned + 4, device + 4, 4, rig.stream);

    const xcopy_host host = {sizeof host, .fail = xcopy_error_set, .wait = wait};
    const xcopy_place on_host = {XCOPY_KIND_PINNED, .reach = XCOPY_REACH_MAPPED};
    const xcopy_request request = {
        sizeof request, XCOPY_OP_DMA, .src = {XCOPY_KIND_DEVICE, .reach = XCOPY_REACH_MAPPED},
        .dst = on_host,
        .dma = {{(uint8_t *[]){(uint8_t *)device}, 1, 2, {pinned + 4, 4, on_host}},
                {&pinned, 1, 1},
                1,
                1,
                1}};
    xcopy_lane lane = {sizeof lane, rig.stream, rig.primary};
    const xcopy_backend *(*entry)(void) =
        dlsym(dlopen(PLUGIN_DIR "/libxcopy-cuda-ce.so", RTLD_NOW), "xcopy_backend_entry");
    void *state;
    assert_ok(entry()->start(&host, NULL, &state));
    assert_ok(entry()->dma->run(state, &request, &lane));
    CU(StreamSynchronize, rig.stream);
    return pinned[0];
}

static void a_dropped_wait_gives_wrong_bytes(void **state)
{
    (void)state;
    const int right = rig_in_child(copy_by_late_index, real_wait),
              wrong = rig_in_child(copy_by_late_index, dropped_wait);
    assert_int_equal(WEXITSTATUS(right), 11);
    assert_int_equal(WEXITSTATUS(wrong), 10);
}

static int touch_device_memory(void *arg)
{
    (void)arg;
    begin();
    return *(volatile uint8_t *)device;
}

static int unpin_before_the_copy(void *arg)
{
    (void)arg;
    CUcontext other;
    begin();
    CU(CtxCreate, &other, 0, 0);
    CU(MemcpyAsync, device, (CUdeviceptr)pinned, 8, NULL);
    CU(MemFreeHost, pinned);
    return xc_cu.StreamSynchronize(NULL);
}

static void undefined_behaviour_ends_the_process(void **state)
{
    (void)state;
    const int touched = rig_in_child(touch_device_memory, NULL),
              freed = rig_in_child(unpin_before_the_copy, NULL);
    assert_int_equal(WTERMSIG(touched), SIGSEGV);
    assert_int_equal(WTERMSIG(freed), SIGABRT);
}

/* Each bit of the result is one fault that went unseen. */
static int misuse(void *arg)
{
    (void)arg;
    CUcontext other;
    begin();
    const uint64_t live = rig.fake->stats().live;
    int unseen =
        xc_cu.MemcpyAsync(device + 1, (CUdeviceptr)pinned, 256, rig.stream) == CUDA_SUCCESS;
    CU(CtxCreate, &other, 0, 0);
    unseen |= (xc_cu.MemcpyAsync(device, (CUdeviceptr)pinned, 8, rig.stream) == CUDA_SUCCESS) << 1;
    (rig.fake->fail)(2, false);
    const CUresult first = xc_cu.MemAlloc(&device, 8), second = xc_cu.MemAlloc(&device, 8),
                   third = xc_cu.MemAlloc(&device, 8);
    unseen |= (first || !second || third) << 2;
    return unseen | (rig.fake->stats().live != live + 2) << 3;
}

static void bounds_contexts_and_leaks_are_checked(void **state)
{
    (void)state;
    assert_int_equal(rig_in_child(misuse, NULL), 0);
}

int main(void)
{
    require(fake_driver());
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_dropped_wait_gives_wrong_bytes),
        cmocka_unit_test(undefined_behaviour_ends_the_process),
        cmocka_unit_test(bounds_contexts_and_leaks_are_checked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
