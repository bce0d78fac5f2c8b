/* What plugins.ini gives a context: loaded backends, and the routing among them. */
#ifndef XCOPY_CORE_REGISTRY_H
#define XCOPY_CORE_REGISTRY_H

#include <stdatomic.h>

#include <xcopy/engine.h>
#include <xcopy/observe.h>
#include <xcopy/provider.h>

#define XC_OP_COUNT (XCOPY_OP_GATHER_SCATTER + 1)

/* A [backend] section and its object. It lives as long as the context. */
typedef struct xcopy_peer xc_backend;
struct xcopy_peer {
    xcopy_context *ctx;
    const char *name;
    xcopy_host host;

    /* Copies in the core's own layout. A table that the backend lacks is all zero. */
    xcopy_backend descriptor;
    xcopy_op_table ops[XC_OP_COUNT];
    xcopy_device_table device;
    xcopy_datapath_table datapath;

    _Atomic xcopy_backend_state stage;
    void *state; /* valid once started */

    /* The rest is the registry's own. */
    const char *_Atomic path;
    const char *_Atomic detail; /* as in xcopy_backend_info */
    atomic_bool optional;
    atomic_bool faulty; /* its last start or probe failed */
    atomic_int start_lock;
    xcopy_option_value *values;
    struct xc_account *_Atomic accounts[XC_OP_COUNT];
    struct xc_account *forced[XC_OP_COUNT]; /* those of queues that force it */
};

/*
 * Reads the configuration, loads its backends, and sets the context's providers and scratch
 * bound. On failure nothing is left to close.
 */
xcopy_status xc_registry_open(xcopy_context *ctx, const xcopy_open_params *params);

/* Stops every backend, the providers last. */
void xc_registry_close(xcopy_context *ctx);

/* The backend of that name, or an error that lists the declared ones. */
xcopy_status xc_backend_find(xcopy_context *ctx, const char *name, xc_backend **backend);

/* The first declared backend with a datapath table, or NULL. */
xc_backend *xc_backend_with_datapath(xcopy_context *ctx);

/* Starts the backend unless it has started. */
xcopy_status xc_backend_start(xc_backend *backend);

/* Starts the backend if need be and asks it. Returns why it cannot serve, or NULL if it can. */
const char *xc_backend_declines(xc_backend *backend, const xcopy_request *request,
                                const xcopy_lane *lane);

/* One way that requests go: an operation, a rule and a backend. It lives as long as the context. */
typedef struct xc_route {
    xc_backend *backend;
    const char *label; /* "OP BACKEND", for profilers */
    atomic_uint_fast64_t calls, bytes, errors;
} xc_route;

/* What a queue has to say about routing. */
typedef struct xc_routing_hint {
    const char *tag;   /* or NULL */
    xc_backend *force; /* or NULL */
} xc_routing_hint;

/*
 * Chooses a backend, counting skips and logging new decisions. If all decline, the error gives
 * each one's reason: XCOPY_ERR_CAPTURE on a capturing lane, else XCOPY_ERR_NO_ROUTE.
 */
xcopy_status xc_route_request(xcopy_context *ctx, const xcopy_request *request,
                              const xcopy_lane *lane, const xc_routing_hint *hint,
                              xc_route **route);

#endif
