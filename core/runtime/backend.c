#include "core/runtime/backend.h"

#include <stdio.h>

#include "base/ini/reader.h"
#include "base/ini/source.h"
#include "base/words.h"
#include "core/runtime/error.h"
#include "core/runtime/log.h"

xcopy_status xc_route_open(xc_backend *backend, xcopy_op op, const char *rule, xc_route **route)
{
    xc_route *_Atomic *link = &backend->routes[op];
    while (*link && (*link)->rule != rule)
        link = &(*link)->next;
    if (!*link) {
        char words[XC_MAX_NAME + 32];
        snprintf(words, sizeof words, "%s %s", xcopy_op_name(op), backend->name);
        const xc_route *sibling = backend->routes[op];
        const char *label = sibling ? sibling->label : xc_intern(backend->ctx, words);
        xc_route *made = label ? calloc(1, sizeof *made) : NULL;
        if (!made)
            return xc_no_memory();
        made->backend = backend;
        made->label = label;
        made->op = op;
        made->rule = rule;
        made->skips[XC_MAX_REASONS - 1].reason = "other reasons";
        *link = made;
    }
    *route = *link;
    return XCOPY_OK;
}

xcopy_status xc_backend_create(xcopy_context *ctx, const char *name, xc_backend **backend)
{
    const char *force = xc_intern(ctx, "force");
    xc_backend *made = force ? calloc(1, sizeof *made) : NULL;
    if (!made)
        return xc_no_memory();
    made->ctx = ctx;
    made->name = name;
    made->stage = XCOPY_BACKEND_ABSENT;
    made->detail = "";
    made->host = ctx->host;
    made->host.name = name;

    for (xcopy_op op = 0; op < xc_op_count; op++) {
        const xcopy_status status = xc_route_open(made, op, force, &made->forced[op]);
        if (status != XCOPY_OK) {
            xc_backend_destroy(made);
            return status;
        }
    }
    *backend = made;
    return XCOPY_OK;
}

void xc_backend_destroy(xc_backend *backend)
{
    for (xcopy_op op = 0; op < xc_op_count; op++) {
        for (xc_route *route = backend->routes[op], *next; route; route = next) {
            next = route->next;
            free(route);
        }
    }
    free(backend->values);
    free(backend);
}

void xc_backend_admit(xc_backend *backend)
{
    xcopy_context *ctx = backend->ctx;
    backend->detail = "";
    backend->stage = XCOPY_BACKEND_LOADED;

    /* Pinned memory goes with the GPUs that pin it, and arrays with the memory of their device. */
    uint64_t kinds = backend->device.kinds & ~(1u << XCOPY_KIND_PINNED | 1u << XCOPY_KIND_ARRAY);
    if (kinds & 1u << XCOPY_KIND_DEVICE)
        kinds |= 1u << XCOPY_KIND_PINNED;
    for (size_t i = 0; i < ctx->provider_count; i++)
        kinds &= ~ctx->providers[i]->provides;
    backend->provides = kinds;
    if (kinds) {
        ctx->providers[ctx->provider_count] = backend;
        ctx->provider_count++;
    }
}

xcopy_status xc_backend_find(xcopy_context *ctx, const char *name, xc_backend **backend)
{
    const xc_token word = xc_token_of(name);
    char names[XC_MESSAGE_MAX] = "";
    for (size_t i = 0; i < ctx->backend_count; i++) {
        if (xc_token_is(word, ctx->backends[i]->name)) {
            *backend = ctx->backends[i];
            return XCOPY_OK;
        }
        xc_append_item(names, ctx->backends[i]->name);
    }
    return xc_fail(XCOPY_ERR_CONFIG, "no backend '%.80s' is declared%s", name,
                   xc_token_hint(word, names).text);
}

/* Keeps what a start or a probe had to say. */
static void note_outcome(xc_backend *backend, xcopy_status status, const char *words)
{
    const char *kept = *words ? xc_intern(backend->ctx, words) : NULL;
    backend->detail = kept ? kept : status == XCOPY_OK ? "" : xcopy_status_name(status);
    backend->faulty = status != XCOPY_OK;
}

static xcopy_status start_locked(xc_backend *backend)
{
    if (backend->stage == XCOPY_BACKEND_STARTED)
        return XCOPY_OK;
    if (backend->stage != XCOPY_BACKEND_LOADED)
        return XCOPY_ERR_UNAVAILABLE;

    /* A start that succeeds, or that is merely skipped, is not the thread's last failure. */
    char earlier[XC_MESSAGE_MAX];
    snprintf(earlier, sizeof earlier, "%s", xcopy_error_message());
    xcopy_error_set(XCOPY_OK, "%s", "");
    const xcopy_backend *descriptor = &backend->descriptor;
    const xcopy_status status =
        descriptor->start ? descriptor->start(&backend->host, backend->values, &backend->state)
                          : XCOPY_OK;
    note_outcome(backend, status, status == XCOPY_OK ? "" : xcopy_error_message());
    xcopy_error_set(XCOPY_OK, "%s", earlier);

    if (status == XCOPY_OK) {
        backend->stage = XCOPY_BACKEND_STARTED;
    } else if (status == XCOPY_ERR_UNAVAILABLE) {
        backend->stage = XCOPY_BACKEND_FAILED;
        xc_log(backend->ctx, XCOPY_LOG_WARN, "backend %s is skipped: %s", backend->name,
               backend->detail);
    }
    return status;
}

/* Leaves the reason for a failure in `detail`. */
static xcopy_status start_quietly(xc_backend *backend)
{
    const xcopy_backend_state stage = atomic_load_explicit(&backend->stage, memory_order_acquire);
    if (stage != XCOPY_BACKEND_LOADED)
        return stage == XCOPY_BACKEND_STARTED ? XCOPY_OK : XCOPY_ERR_UNAVAILABLE;
    xc_lock(&backend->start_lock);
    const xcopy_status status = start_locked(backend);
    xc_unlock(&backend->start_lock);
    return status;
}

static xcopy_status cannot_start(const xc_backend *backend, xcopy_status status)
{
    return xc_fail(status, "backend %s (%s) cannot start: %s", backend->name,
                   xc_path_shorten(backend->path).text, backend->detail);
}

XC_SIDE_PATH xcopy_status xc_backend_start(xc_backend *backend)
{
    const xcopy_status status = start_quietly(backend);
    return status == XCOPY_OK ? XCOPY_OK : cannot_start(backend, status);
}

xcopy_status xc_backend_probe(xc_backend *backend)
{
    XC_TRY(xc_backend_start(backend));
    if (!backend->descriptor.probe)
        return XCOPY_OK;
    char line[512] = "";
    const xcopy_status status = backend->descriptor.probe(backend->state, line, sizeof line);
    line[sizeof line - 1] = '\0';
    note_outcome(backend, status, status == XCOPY_OK ? line : xcopy_error_message());
    return status == XCOPY_OK ? XCOPY_OK : xc_prefix(status, "backend %s: ", backend->name);
}

xcopy_status xc_backend_try_start(xc_backend *backend, const char **reason)
{
    const xcopy_status status = start_quietly(backend);
    *reason = status == XCOPY_OK ? NULL : backend->detail;
    return status == XCOPY_OK || status == XCOPY_ERR_UNAVAILABLE ? XCOPY_OK
                                                                 : cannot_start(backend, status);
}

/* `seen` keeps a cycle, which the loader is about to refuse, from being walked for ever. */
static bool reaches(const xc_backend *from, const xc_backend *to, const xc_backend **seen)
{
    size_t slot = 0;
    for (; slot < XCOPY_MAX_BACKENDS && seen[slot]; slot++) {
        if (seen[slot] == from)
            return false;
    }
    if (slot < XCOPY_MAX_BACKENDS)
        seen[slot] = from;
    for (size_t i = 0; from->values && i < from->descriptor.option_count; i++) {
        const xc_backend *peer = from->values[i].peer;
        if (peer && (peer == to || reaches(peer, to, seen)))
            return true;
    }
    return false;
}

bool xc_backend_uses(const xc_backend *user, const xc_backend *backend)
{
    const xc_backend *seen[XCOPY_MAX_BACKENDS] = {0};
    return reaches(user, backend, seen);
}

/* Its users stop first, since they may call it until then. */
static void stop(const xcopy_context *ctx, xc_backend *backend)
{
    if (backend->stage != XCOPY_BACKEND_STARTED)
        return;
    for (size_t i = 0; i < ctx->backend_count; i++) {
        if (xc_backend_uses(ctx->backends[i], backend))
            stop(ctx, ctx->backends[i]);
    }
    if (backend->descriptor.stop)
        backend->descriptor.stop(backend->state);
    backend->stage = XCOPY_BACKEND_FAILED;
}

void xc_backends_close(xcopy_context *ctx)
{
    for (size_t i = ctx->backend_count; i--;) {
        if (!ctx->backends[i]->provides)
            stop(ctx, ctx->backends[i]);
    }
    for (size_t i = ctx->provider_count; i--;)
        stop(ctx, ctx->providers[i]);
    for (size_t i = 0; i < ctx->backend_count; i++)
        xc_backend_destroy(ctx->backends[i]);
}
