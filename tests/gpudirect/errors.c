/* Bad requests from kernels end in a status, and write nothing. */
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "rig.h"

/* Array 0: 8 elements of 64 bytes on the GPU. Array 1: the same, pinned. Image 0: NV12. */
static void small_datapath(test_rig *rig)
{
    const xcopy_buffer_array arrays[] = {
        {rig_memory(rig, XCOPY_KIND_DEVICE, 1024)->ptr + 256, .element_size = 64, .count = 8},
        {rig_memory(rig, XCOPY_KIND_PINNED, 1024)->ptr + 256, .element_size = 64, .count = 8},
    };
    const xcopy_image image =
        xcopy_image_nv12(rig_memory(rig, XCOPY_KIND_PINNED, 96)->ptr, 8, 8, 0);
    rig_datapath(rig, xcopy_datapath_params(arrays, &image, 2, 1));
}

#define GATHER(...)                                                                                \
    {                                                                                              \
        .action = TEST_GATHER, __VA_ARGS__                                                         \
    }

static const struct {
    test_request request;
    xcopy_status status;
    const char *words;
} bad_requests[] = {
    {{.dst = {0, 8}, .src = {1}}, XCOPY_ERR_RANGE, "array 0 has no element 8"},
    {{.src = {1, -2}}, XCOPY_ERR_RANGE, "array 1 has no element -2"},
    {{.src = {1, 1ll << 32}}, XCOPY_ERR_RANGE, "array 1 has no element 4294967296"},
    {{.src = {1, 1ll << 58}}, XCOPY_ERR_RANGE, "array 1 has no element"},
    {{.src = {2}}, XCOPY_ERR_RANGE, "no array 2"},
    {{.src = {-1}}, XCOPY_ERR_RANGE, "no array -1"},
    {{.src = {1, 0, 1}}, XCOPY_ERR_RANGE, "array 1 has no layer 1"},
    {{.dst = {0, 7, 0, 1, 64}, .src = {1}}, XCOPY_ERR_RANGE, "past its element of 64 bytes"},
    {{.dst = {0, 0, 0, ~0ull, 64}, .src = {1}}, XCOPY_ERR_RANGE, "past its element"},
    {{.dst = {0, 0, 0, 2, ~0ull}, .src = {1}}, XCOPY_ERR_RANGE, "past its element"},
    {{.dst = {0, 0, 0, 0, 60}, .src = {1}}, XCOPY_ERR_INVALID, "4 bytes longer"},
    {{.dst = {0, 0, 0, 31, 32}, .src = {0, 0, 0, 0, 32}}, XCOPY_ERR_OVERLAP, "overlaps"},
    {GATHER(.image = 1, .width = 2, .height = 2), XCOPY_ERR_RANGE, "no image 1"},
    {GATHER(.dst = {0, 8}, .width = 2, .height = 2), XCOPY_ERR_RANGE, "no element 8"},
    {GATHER(.x = -3, .width = 2, .height = 2), XCOPY_ERR_INVALID, "origin -3"},
    {GATHER(.y = 1, .width = 2, .height = 2), XCOPY_ERR_INVALID, "origin 1"},
    {GATHER(.padding = 5, .width = 2, .height = 2), XCOPY_ERR_INVALID, "padding is 5"},
    {GATHER(.width = 8, .height = 6), XCOPY_ERR_RANGE, "does not fit its element of 64"},
    {GATHER(.width = ~0u, .height = ~0u), XCOPY_ERR_RANGE, "does not fit"},
    {GATHER(.width = 1 << 16, .height = 1 << 16), XCOPY_ERR_RANGE, "does not fit"},
    {{.action = TEST_SCATTER, .width = 8, .height = 6}, XCOPY_ERR_RANGE, "does not fit"},
};

static void a_bad_request_is_reported_to_the_kernel_and_the_host(void **state)
{
    test_rig *rig = *state;
    small_datapath(rig);
    for (size_t i = 0; i < SCOPES * (sizeof bad_requests / sizeof *bad_requests); i++) {
        const xcopy_status status = bad_requests[i / SCOPES].status;
        test_request request = bad_requests[i / SCOPES].request;
        assert_refused(rig_run(rig, rig_scripts[i % SCOPES], 1, &request, 1), status,
                       bad_requests[i / SCOPES].words);
        assert_int_equal(request.enqueued, status);
        assert_int_equal(request.completed, status);
        assert_ok(xcopy_datapath_check(rig->datapath));
    }
    rig_expect_models(rig);
}

static void the_neighbours_of_a_bad_request_still_run(void **state)
{
    test_rig *rig = *state;
    small_datapath(rig);
    test_request requests[] = {
        {.dst = {0, 0}, .src = {1, 5}},
        {.dst = {0, 1}, .src = {1, 99}},
        {.dst = {0, 2}, .src = {1, -1}},
        {.dst = {0, -1}, .src = {1, 99}},
        GATHER(.dst = {0, 3}, .image = -1, .width = 2, .height = 2),
        GATHER(.dst = {0, 4}, .width = 0, .height = 2),
        {.dst = {0, 5, 0, 64, 0}, .src = {1, 0, 0, 1, 0}},
        {.dst = {0, 7}, .src = {1, 0}},
    };
    assert_refused(rig_run(rig, "script_thread", 1, requests, 8), XCOPY_ERR_RANGE, "element 99");
    for (int i = 0; i < 8; i++)
        assert_int_equal(requests[i].completed, i == 1 ? XCOPY_ERR_RANGE : XCOPY_OK);
    memcpy(rig->memories[0].model + 256, rig->memories[1].model + 576, 64);
    memcpy(rig->memories[0].model + 704, rig->memories[1].model + 256, 64);
    rig_expect_models(rig);
}

static void a_handle_of_another_version_or_of_zeros_is_refused(void **state)
{
    test_rig *rig = *state;
    small_datapath(rig);
    assert_int_equal(sizeof(xcopy_handle), 128);
    assert_refused(xcopy_datapath_handle(rig->datapath, 2, &rig->handle), XCOPY_ERR_UNAVAILABLE,
                   "version is 2");
    test_request request = {.src = {1}};
    rig->handle.version++;
    assert_refused(rig_run(rig, "script_warp", 1, &request, 1), XCOPY_ERR_INVALID, "version 1");
    rig->handle = (xcopy_handle){0};
    assert_ok(rig_run(rig, "script_warp", 1, &request, 1));
    assert_int_equal(request.completed, XCOPY_ERR_INVALID);
    rig_expect_models(rig);
}

static void a_forked_child_gets_an_error_and_no_hang(void **state)
{
    test_rig *rig = *state;
    small_datapath(rig);
    const pid_t child = fork();
    if (child == 0) {
        alarm(10);
        const xcopy_status waited = xcopy_datapath_wait(rig->datapath, NULL);
        xcopy_datapath_release(rig->datapath, NULL);
        _exit(waited);
    }
    int status;
    require(waitpid(child, &status, 0) == child && WIFEXITED(status));
    assert_int_equal(WEXITSTATUS(status), XCOPY_ERR_FORKED);
}

int main(void)
{
    test_require_gpu();
    const struct CMUnitTest tests[] = {
        ON_BOTH_ENGINES(a_bad_request_is_reported_to_the_kernel_and_the_host),
        ON_BOTH_ENGINES(the_neighbours_of_a_bad_request_still_run),
        ON_ENGINE(a_handle_of_another_version_or_of_zeros_is_refused, "proxy"),
        ON_ENGINE(a_forked_child_gets_an_error_and_no_hang, "proxy"),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
