/* Requests that are known to break copy code. The program runs them on one backend. */
#ifndef XCOPY_TESTS_CASES_FIXTURE_H
#define XCOPY_TESTS_CASES_FIXTURE_H

#include "conform/rig.h"
#include "support/support.h"

enum {
    GUARD = 0xee
};

/* What a test needs of a backend. */
enum ability {
    BOXES = 1 << 0,
    MAPS = 1 << 1,
    LISTS = 1 << 2, /* dma and tiles */
    GPU = 1 << 3,
    DEVICE_LISTS = 1 << 4,
    GRAPHS = 1 << 5,
    PAGEABLE = 1 << 6, /* between pageable memory and the GPU */
};

typedef struct subject {
    const char *name;
    const char *backend; /* NULL: the ini's routing */
    xcopy_kind src, dst; /* what it is best at */
    unsigned abilities;
} subject;

typedef struct known_case {
    const char *name; /* NULL ends a table */
    void (*test)(void **state);
    unsigned needs;
} known_case;
#define KNOWN_CASE(test, needs)                                                                    \
    {                                                                                              \
#test, test, needs                                                                         \
    }

extern const known_case shape_cases[], image_cases[], stream_cases[], memory_cases[];

extern const subject *under_test;
extern cf_rig rig;
extern xcopy_queue *queue; /* served by the backend under test */

/* Memory that the fixture releases after each test. */
uint8_t *allocate(xcopy_kind kind, size_t bytes);
uint8_t *allocate_guarded(xcopy_kind kind, size_t bytes); /* full of GUARD */
uint8_t *allocate_from(xcopy_kind kind, const void *bytes, size_t size);
uint8_t *allocate_random(size_t bytes, uint64_t seed); /* pageable */

/* Copies between memory of any kinds without a backend, and waits. */
void transfer(void *dst, const void *src, size_t bytes);

/* Waits for `queue`, then compares memory of any kind with what it should hold. */
#define assert_holds(ptr, want, bytes) check_holds(__FILE__, __LINE__, ptr, want, bytes)
void check_holds(const char *file, int line, const void *ptr, const void *want, size_t bytes);

/* Runs a conformance case between the subject's kinds of memory. It must be served. */
void assert_conforms(const char *format, ...) XCOPY_PRINTF(1, 2);

/* Copies rows that start or end exactly where two pieces of memory do, by each operation. */
void check_edges(const uint8_t *src, uint8_t *dst, size_t bytes);

#endif
