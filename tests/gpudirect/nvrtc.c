/* device.cuh under NVRTC, which has no system headers. With --run, on the GPU too. */
#include <stdio.h>
#include <string.h>

#include <nvrtc.h>

#include "rig.h"

/* The machine code of the tests' kernels, to be freed. A warning fails the test. */
static char *compile(unsigned compute_capability, const char *standard)
{
    char architecture[32];
    snprintf(architecture, sizeof architecture, "-arch=sm_%u", compute_capability);
    const char *options[] = {architecture, standard, "-I" SOURCE_DIR "/include",
                             "-I" SOURCE_DIR "/tests/gpudirect"};
    nvrtcProgram program;
    require(!nvrtcCreateProgram(&program, "#include <kernels.cu>\n", "test.cu", 0, NULL, NULL));
    const nvrtcResult result = nvrtcCompileProgram(program, 4, options);

    size_t bytes;
    require(!nvrtcGetProgramLogSize(program, &bytes));
    char *log = malloc(bytes);
    require(log && !nvrtcGetProgramLog(program, log));
    assert_string_equal(log, "");
    assert_int_equal(result, NVRTC_SUCCESS);
    free(log);

    require(!nvrtcGetCUBINSize(program, &bytes));
    char *code = malloc(bytes);
    require(code && !nvrtcGetCUBIN(program, code));
    assert_non_null(memmem(code, bytes, "script_warp", strlen("script_warp")));
    nvrtcDestroyProgram(&program);
    return code;
}

static void it_compiles_for_the_oldest_gpu_and_standard(void **state)
{
    (void)state;
    free(compile(75, "-std=c++14"));
}

static void its_kernels_copy(void **state)
{
    test_rig *rig = *state;
    static char *code; /* the same for both engines */
    xcopy_device_info gpu = {sizeof gpu};
    assert_ok(xcopy_device_query(rig->ctx, 0, &gpu));
    code = code ? code : compile(gpu.compute_capability, "-std=c++20");
    assert_cu(LibraryUnload, rig->library);
    assert_cu(LibraryLoadData, &rig->library, code, NULL, NULL, 0, NULL, NULL, 0);

    rig_pair(rig, 1000, 2, 0);
    rig_run_ok(rig, "script_warp", &(test_request){.dst = {0, 0}, .src = {1, 1}}, 1);
    memcpy(rig->memories[0].model, rig->memories[1].model + 1000, 1000);
    rig_expect_models(rig);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest compiling[] = {
        cmocka_unit_test(it_compiles_for_the_oldest_gpu_and_standard),
    };
    const struct CMUnitTest running[] = {ON_BOTH_ENGINES(its_kernels_copy)};
    if (argc < 2 || strcmp(argv[1], "--run") != 0)
        return cmocka_run_group_tests(compiling, NULL, NULL);
    test_require_gpu();
    return cmocka_run_group_tests(running, NULL, NULL);
}
