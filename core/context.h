/* The context's insides. */
#ifndef XCOPY_CORE_CONTEXT_H
#define XCOPY_CORE_CONTEXT_H

#include <pthread.h>
#include <stdatomic.h>

#include "registry.h"

#define XC_CONTAINER(ptr, type, member) ((type *)((char *)(ptr)-offsetof(type, member)))

struct xcopy_context {
    atomic_size_t refs;  /* the caller's, and one for each object */
    xcopy_context *next; /* in the process */

    /* Set by xc_registry_open(). A reload may add a provider, but never replaces one. */
    struct xc_registry *registry;
    xc_backend *_Atomic host_provider;
    xc_backend *_Atomic gpu_provider;
    uint64_t scratch_bytes;

    struct xc_threads *threads;
    uint32_t cpus; /* that this process may use */

    pthread_mutex_t spare_lock;
    xcopy_queue *spare_queues;

    pthread_mutex_t retiring_lock; /* taken before map_lock */
    struct xc_object *_Atomic retiring;

    pthread_mutex_t map_lock; /* of residency tables and growing pools; recursive */
};

void xc_context_retain(xcopy_context *ctx);

/* The started provider of a GPU's memory and queues, or with XCOPY_HOST, of the host's. */
xcopy_status xc_provider(xcopy_context *ctx, int device, xc_backend **provider);

/* Fills in all of a backend's host table but `name` and `log`. */
void xc_host_init(xcopy_context *ctx, xcopy_host *host);

#endif
