/* What is known to stall a proxy, all at once. The driver reads these settings only as it starts.
 */
#include <string.h>
#include <unistd.h>

#include "rig.h"

static void a_full_gpu_copies_while_the_host_loads_a_kernel(void **state)
{
    enum {
        COUNT = 1000,
        ELEMENT = 4096
    };
    test_rig *rig = *state;
    rig_pair(rig, ELEMENT, COUNT, 300);
    test_memory *device = &rig->memories[0], *pinned = &rig->memories[1];
    test_memory *words = rig_memory(rig, XCOPY_KIND_PINNED, 4 * sizeof(unsigned));
    volatile unsigned *flags = memset(words->ptr, 0, words->bytes);
    CUstream other;
    assert_cu(StreamCreate, &other, CU_STREAM_NON_BLOCKING);

    rig_launch(rig, "hog", rig_full_grid(rig, "hog"), 1024, 1, words->ptr, COUNT);
    for (int i = 0; i < 100000 && !flags[0]; i++)
        usleep(100);
    void *ran = words->ptr + 3 * sizeof(unsigned);
    assert_cu(LaunchKernel, rig_kernel(rig, "newcomer"), 1, 1, 1, 1, 1, 1, 0, other,
              &(void *){&ran}, NULL);
    const xcopy_status status = xcopy_datapath_wait(rig->datapath, rig->queue);
    assert_cu(StreamSynchronize, other);
    assert_cu(StreamDestroy, other);

    print_message("%u of %d waits timed out\n", flags[2], COUNT);
    assert_true(flags[1] && flags[3] && (rig->proxy || !flags[2]));
    assert_int_equal(status, flags[2] ? XCOPY_ERR_TIMEOUT : XCOPY_OK);

    /* The ring had room for all, so even those that timed out have run by now. */
    memcpy(device->model, pinned->model, device->bytes);
    memcpy(words->model, words->ptr, words->bytes);
    rig_expect_models(rig);
}

int main(void)
{
    setenv("CUDA_MODULE_LOADING", "LAZY", 1);
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", "1", 1);
    test_require_gpu();
    const struct CMUnitTest tests[] = {
        ON_BOTH_ENGINES(a_full_gpu_copies_while_the_host_loads_a_kernel),
    };
    const int failed = cmocka_run_group_tests(tests, NULL, NULL);

    /* A process must also end cleanly with a proxy still polling. */
    static test_rig *abandoned;
    abandoned = rig_open("proxy\nspin_us = 60000000");
    rig_pair(abandoned, 1, 1, 0);
    return failed;
}
