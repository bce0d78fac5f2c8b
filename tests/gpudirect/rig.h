/* What the GPU tests share: a context on one engine, memory with a model beside it, and kernels. */
#ifndef XCOPY_TESTS_GPUDIRECT_RIG_H
#define XCOPY_TESTS_GPUDIRECT_RIG_H

#include "common/driver.h"
#include "kernels.h"
#include "support/support.h"

#define assert_cu(name, ...) assert_ok(XC_CU(xcopy_error_set, name, __VA_ARGS__))

/* A buffer, and what it should hold. */
typedef struct test_memory {
    xcopy_buffer *buffer;
    uint8_t *ptr, *model;
    size_t bytes;
} test_memory;

typedef struct test_rig {
    bool proxy;
    xcopy_context *ctx;
    xcopy_queue *queue;
    CUstream stream;
    CUlibrary library;
    xcopy_datapath *datapath;
    xcopy_handle handle;
    test_memory memories[16];
    size_t memory_count;
} test_rig;

/* A test that finds a rig in its state. A last argument adds lines to the backend's section. */
#define ON_ENGINE(test, engine, ...)                                                               \
    {                                                                                              \
#test " on " engine, test, rig_setup, rig_teardown, engine "\n" __VA_ARGS__                \
    }
#define ON_BOTH_ENGINES(test, ...)                                                                 \
    ON_ENGINE(test, "direct", __VA_ARGS__), ON_ENGINE(test, "proxy", __VA_ARGS__)
int rig_setup(void **state);
int rig_teardown(void **state);

/* `engine` may be followed by more lines of the backend's section, and more sections. */
test_rig *rig_open(const char *engine);
void rig_close(test_rig *rig);

/* Memory that holds random bytes, as its model does. */
test_memory *rig_memory(test_rig *rig, xcopy_kind kind, size_t bytes);
void rig_transfer(test_rig *rig, void *dst, const void *src, size_t bytes);

/* Compares every byte of every memory with its model. */
void rig_expect_models(test_rig *rig);

/* Replaces the rig's datapath and handle. */
void rig_datapath(test_rig *rig, const xcopy_datapath_params *params);

/* The same with two new memories: array 0 on the GPU, and array 1 in pinned memory. */
void rig_pair(test_rig *rig, size_t element, size_t count, uint32_t timeout_ms);

xcopy_datapath_info rig_info(test_rig *rig);

CUfunction rig_kernel(test_rig *rig, const char *name);

/* How many blocks of 1024 threads of a kernel fill the GPU. */
unsigned rig_full_grid(test_rig *rig, const char *name);

/* Launches a kernel that takes the handle, a pointer and a count, with `width` x `height` threads.
 */
void rig_launch(test_rig *rig, const char *name, unsigned blocks, unsigned width, unsigned height,
                void *ptr, unsigned count);

/* The kernels of the three scopes, by name. */
#define SCOPES 3
extern const char *const rig_scripts[SCOPES];

/* Runs the requests on blocks of 10 x 7 threads, and returns what xcopy_datapath_wait() does. */
xcopy_status rig_run(test_rig *rig, const char *script, unsigned blocks, test_request *requests,
                     size_t count);

/* The same for requests that must all succeed. */
void rig_run_ok(test_rig *rig, const char *script, test_request *requests, size_t count);

#endif
