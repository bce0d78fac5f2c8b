/* What the examples share, so that each shows only its own subject. */
#ifndef XCOPY_EXAMPLE_H
#define XCOPY_EXAMPLE_H

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include <xcopy/xcopy.h>

static inline void check(xcopy_status status)
{
    if (status != XCOPY_OK) {
        fprintf(stderr, "xcopy: %s\n", xcopy_error_message());
        exit(EXIT_FAILURE);
    }
}

/* The GPU where there is one, else the CPU: the same calls serve both. */
typedef struct machine {
    xcopy_context *ctx;
    xcopy_queue *queue;
    int device;
    xcopy_kind near, far; /* the memory that it computes in, and the host's */
    xcopy_device_info info;
} machine;

static inline machine machine_open(void)
{
    machine m = {
        NULL, NULL, XCOPY_HOST, XCOPY_KIND_HOST, XCOPY_KIND_HOST, {sizeof m.info, "the CPU"}};
    check(xcopy_open(NULL, &m.ctx));
    if (xcopy_device_count(m.ctx) > 0) {
        m.device = 0;
        m.near = XCOPY_KIND_DEVICE;
        m.far = XCOPY_KIND_PINNED;
        check(xcopy_device_query(m.ctx, m.device, &m.info));
    }
    check(xcopy_queue_create(m.ctx, xcopy_queue_params(.device = m.device), &m.queue));
    return m;
}

static inline void machine_close(machine *m)
{
    xcopy_queue_release(m->queue);
    xcopy_close(m->ctx);
}

static inline xcopy_buffer *allocate(const machine *m, xcopy_kind kind, uint64_t bytes)
{
    xcopy_buffer *buffer = NULL;
    check(xcopy_buffer_create(m->ctx, xcopy_buffer_params(.bytes = bytes, .kind = kind), &buffer));
    return buffer;
}

/* Copies all of `src`, and waits. */
static inline void copy_all(const machine *m, const xcopy_buffer *dst, const xcopy_buffer *src)
{
    check(xcopy_memcpy3d(m->ctx,
                         xcopy_memcpy3d_params(.src = {.buffer = src}, .dst = {.buffer = dst},
                                               .width = xcopy_buffer_bytes(src), .height = 1,
                                               .depth = 1),
                         m->queue));
    check(xcopy_queue_wait(m->queue));
}

static inline double seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static inline void print_route(void *user, const xcopy_counter *counter)
{
    (void)user;
    if (counter->calls)
        printf("  %-15s %-12s by rule %-26s %6llu calls, %9.1f MB\n", xcopy_op_name(counter->op),
               counter->backend, counter->rule, (unsigned long long)counter->calls,
               (double)counter->bytes / 1e6);
}

/* Prints the routes taken and the verdict, and gives the exit status. */
static inline int report(const machine *m, uint64_t wrong, const char *what)
{
    printf("routes:\n");
    xcopy_counters_visit(m->ctx, print_route, NULL);
    if (wrong)
        printf("FAILED: %llu %s are wrong\n", (unsigned long long)wrong, what);
    else
        printf("ok: all %s match\n", what);
    return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}

#endif
