/* What the tests of the CUDA backends share. They run on a GPU and on the fake driver alike. */
#ifndef XCOPY_TESTS_CUDA_RIG_H
#define XCOPY_TESTS_CUDA_RIG_H

#include <stdatomic.h>
#include <string.h>

#include "common/driver.h"
#include "fake-driver/control.h"
#include "support/support.h"

#define CU(name, ...) assert_ok(XC_CU_MAY(xcopy_error_set, name, __VA_ARGS__))
#define MIB ((size_t)1 << 20)

extern struct rig {
    xcopy_context *ctx;
    xcopy_queue *queue; /* on GPU 0, and served by cuda-ce alone */
    CUstream stream;
    CUcontext primary; /* GPU 0's, which is current */
    const fake_control *fake;
} rig;

/* A cmocka group's setup and teardown. */
int rig_open(void **state);
int rig_close(void **state);

/* The shipped configuration. */
xcopy_context *rig_context(void);
xcopy_queue *rig_queue(xcopy_context *ctx, int device, const char *force);
xcopy_buffer *rig_buffer(xcopy_context *ctx, xcopy_kind kind, int device, uint64_t bytes);
CUcontext rig_current(void);

/* A flat copy between any two addresses, by the driver. It is complete on return. */
void rig_move(void *dst, const void *src, size_t bytes);

/* Fills memory of any kind with seeded bytes, and checks that it holds some. */
void rig_fill(void *ptr, size_t bytes, uint64_t seed);
void rig_expect(const void *ptr, size_t bytes, uint64_t seed);

/* Holds the stream's later work until `*open` is set, or for ten seconds. */
void rig_stall(CUstream stream, atomic_bool *open);

/* Runs `fn` in a forked child, and returns its wait status. */
int rig_in_child(int (*fn)(void *arg), void *arg);

#endif
