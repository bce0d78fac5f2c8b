#include "rig.h"

#include <stdio.h>
#include <string.h>

extern const unsigned char test_gpudirect_fatbin[];

const char *const rig_scripts[SCOPES] = {"script_thread", "script_warp", "script_block"};

test_rig *rig_open(const char *engine)
{
    char ini[512];
    snprintf(ini, sizeof ini,
             "[backend cpu]\npath = libxcopy-cpu.so\n[backend cuda]\npath = libxcopy-cuda.so\n"
             "[dma]\nbackends = gpudirect\n[gather_scatter]\nbackends = gpudirect\n"
             "[backend gpudirect]\npath = libxcopy-gpudirect.so\nengine = %s\n",
             engine);
    test_rig *rig = calloc(1, sizeof *rig);
    require(rig);
    rig->proxy = engine[0] == 'p';
    assert_ok(xcopy_open(xcopy_open_params(.config_text = ini), &rig->ctx));
    assert_ok(xcopy_queue_create(rig->ctx, NULL, &rig->queue));
    rig->stream = xcopy_queue_stream(rig->queue);

    CUcontext context;
    assert_ok(xc_driver_load(xcopy_error_set));
    assert_cu(StreamGetCtx, rig->stream, &context);
    assert_cu(CtxSetCurrent, context);
    assert_cu(LibraryLoadData, &rig->library, test_gpudirect_fatbin, NULL, NULL, 0, NULL, NULL, 0);
    return rig;
}

void rig_close(test_rig *rig)
{
    assert_ok(xcopy_datapath_release(rig->datapath, NULL));
    for (size_t i = 0; i < rig->memory_count; i++) {
        assert_ok(xcopy_buffer_release(rig->memories[i].buffer, NULL));
        free(rig->memories[i].model);
    }
    assert_cu(LibraryUnload, rig->library);
    xcopy_queue_release(rig->queue);
    xcopy_close(rig->ctx);
    free(rig);
}

int rig_setup(void **state)
{
    *state = rig_open(*state);
    return 0;
}

int rig_teardown(void **state)
{
    rig_close(*state);
    return 0;
}

void rig_transfer(test_rig *rig, void *dst, const void *src, size_t bytes)
{
    assert_cu(MemcpyAsync, (CUdeviceptr)dst, (CUdeviceptr)src, bytes, rig->stream);
    assert_cu(StreamSynchronize, rig->stream);
}

test_memory *rig_memory(test_rig *rig, xcopy_kind kind, size_t bytes)
{
    require(rig->memory_count < sizeof rig->memories / sizeof *rig->memories);
    test_memory *memory = &rig->memories[rig->memory_count++];
    *memory = (test_memory){.model = malloc(bytes), .bytes = bytes};
    require(memory->model);
    assert_ok(xcopy_buffer_create(rig->ctx, xcopy_buffer_params(.bytes = bytes, .kind = kind),
                                  &memory->buffer));
    memory->ptr = xcopy_buffer_ptr(memory->buffer);
    test_fill_random(memory->model, bytes, rig->memory_count);
    rig_transfer(rig, memory->ptr, memory->model, bytes);
    return memory;
}

void rig_expect_models(test_rig *rig)
{
    for (size_t i = 0; i < rig->memory_count; i++) {
        const test_memory *memory = &rig->memories[i];
        uint8_t *got = malloc(memory->bytes);
        require(got);
        rig_transfer(rig, got, memory->ptr, memory->bytes);
        size_t at = 0;
        while (at < memory->bytes && got[at] == memory->model[at])
            at++;
        free(got);
        if (at < memory->bytes)
            test_fail(__FILE__, __LINE__, "byte %zu of memory %zu is wrong", at, i);
    }
}

void rig_datapath(test_rig *rig, const xcopy_datapath_params *params)
{
    assert_ok(xcopy_datapath_release(rig->datapath, NULL));
    rig->datapath = NULL;
    assert_ok(xcopy_datapath_create(rig->ctx, params, rig->queue, &rig->datapath));
    assert_ok(xcopy_datapath_handle(rig->datapath, XCOPY_HANDLE_VERSION, &rig->handle));
}

void rig_pair(test_rig *rig, size_t element, size_t count, uint32_t timeout_ms)
{
    const xcopy_buffer_array arrays[] = {
        {rig_memory(rig, XCOPY_KIND_DEVICE, element * count)->ptr, .element_size = element,
         .count = count},
        {rig_memory(rig, XCOPY_KIND_PINNED, element * count)->ptr, .element_size = element,
         .count = count},
    };
    rig_datapath(rig, xcopy_datapath_params(arrays, .array_count = 2, .timeout_ms = timeout_ms));
}

xcopy_datapath_info rig_info(test_rig *rig)
{
    xcopy_datapath_info info = {sizeof info};
    assert_ok(xcopy_datapath_query(rig->datapath, &info));
    assert_string_equal(info.engine, rig->proxy ? "proxy" : "direct");
    return info;
}

CUfunction rig_kernel(test_rig *rig, const char *name)
{
    CUkernel kernel;
    CUfunction function;
    assert_cu(LibraryGetKernel, &kernel, rig->library, name);
    assert_cu(KernelGetFunction, &function, kernel);
    return function;
}

unsigned rig_full_grid(test_rig *rig, const char *name)
{
    int each, multiprocessors;
    assert_cu(OccupancyMaxActiveBlocksPerMultiprocessor, &each, rig_kernel(rig, name), 1024, 0);
    assert_cu(DeviceGetAttribute, &multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 0);
    return (unsigned)(each * multiprocessors);
}

void rig_launch(test_rig *rig, const char *name, unsigned blocks, unsigned width, unsigned height,
                void *ptr, unsigned count)
{
    void *arguments[] = {&rig->handle, &ptr, &count};
    assert_cu(LaunchKernel, rig_kernel(rig, name), blocks, 1, 1, width, height, 1, 0, rig->stream,
              arguments, NULL);
}

xcopy_status rig_run(test_rig *rig, const char *script, unsigned blocks, test_request *requests,
                     size_t count)
{
    const size_t bytes = count * sizeof *requests;
    for (size_t i = 0; i < count; i++)
        requests[i].enqueued = requests[i].completed = -1;
    CUdeviceptr copy;
    assert_cu(MemAlloc, &copy, bytes);
    rig_transfer(rig, (void *)copy, requests, bytes);
    rig_launch(rig, script, blocks, 10, 7, (void *)copy, (unsigned)count);
    const xcopy_status status = xcopy_datapath_wait(rig->datapath, rig->queue);
    rig_transfer(rig, requests, (void *)copy, bytes);
    assert_cu(MemFree, copy);
    return status;
}

void rig_run_ok(test_rig *rig, const char *script, test_request *requests, size_t count)
{
    assert_ok(rig_run(rig, script, 5, requests, count));
    for (const test_request *r = requests; r < requests + count; r++) {
        assert_int_equal(r->enqueued, XCOPY_OK);
        assert_int_equal(r->completed, r->ending == TEST_LEAVE ? XCOPY_NOT_READY : XCOPY_OK);
    }
}
