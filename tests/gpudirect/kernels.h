/* What the tests pass to the kernels of kernels.cu. */
#ifndef XCOPY_TESTS_GPUDIRECT_KERNELS_H
#define XCOPY_TESTS_GPUDIRECT_KERNELS_H

#include <xcopy/handle.h>

typedef struct test_slice {
    long long array, index, layer;
    xcopy_u64 offset, bytes; /* both 0: the whole element */
} test_slice;

enum test_action {
    TEST_COPY,
    TEST_GATHER,
    TEST_SCATTER,
};

enum test_ending {
    TEST_WAIT,
    TEST_POLL,
    TEST_LEAVE, /* commit, and do not wait */
};

/* One request for a team to make, and what came of it. */
typedef struct test_request {
    test_slice dst, src; /* a tile's element is `dst`, in either direction */
    long long image, x, y;
    unsigned width, height;
    int padding, action, ending;

    int enqueued, completed; /* statuses */
} test_request;

/* The element that the flood copies to element `i`: runs of 64, scattered by a prime. */
XCOPY_INLINE xcopy_u64 test_flood_source(xcopy_u64 i, xcopy_u64 count)
{
    return (i / 64 * 7919 * 64 + i % 64) % count;
}

#endif
