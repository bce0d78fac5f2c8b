#include "backends.h"

#include <string.h>

void cli_backends_probe(xcopy_context *ctx, cli_backends *backends)
{
    backends->count = xcopy_backend_count(ctx);
    for (size_t i = 0; i < backends->count; i++) {
        cli_backend *backend = &backends->items[i];
        const xcopy_status status = xcopy_backend_probe(ctx, i);
        backend->info = (xcopy_backend_info){sizeof backend->info};
        xcopy_backend_query(ctx, i, &backend->info);
        backend->broken =
            status != XCOPY_OK && !(status == XCOPY_ERR_UNAVAILABLE && backend->info.optional);
    }
}

static const char *state_of(const cli_backend *backend)
{
    if (backend->broken)
        return "failed";
    if (backend->info.state == XCOPY_BACKEND_ABSENT)
        return "absent";
    return backend->info.state == XCOPY_BACKEND_FAILED ? "unavailable" : "ready";
}

void cli_backends_print(const cli_backends *backends)
{
    const cli_backend *end = backends->items + backends->count;
    size_t width = 0;
    for (const cli_backend *it = backends->items; it < end; it++)
        width = strlen(it->info.name) > width ? strlen(it->info.name) : width;
    for (const cli_backend *it = backends->items; it < end; it++) {
        const char *detail = *it->info.detail ? it->info.detail : it->info.path;
        printf("  %-*s  %-11s  %s\n", (int)width, it->info.name, state_of(it), detail);
    }
}

void cli_ops_json(uint32_t ops, cli_json *json)
{
    cli_json_array(json, "ops");
    for (xcopy_op op = 0; ops >> op; op++) {
        if (ops >> op & 1)
            cli_json_text(json, NULL, xcopy_op_name(op));
    }
    cli_json_end(json);
}

void cli_backends_json(const cli_backends *backends, cli_json *json)
{
    cli_json_array(json, "backends");
    for (const cli_backend *it = backends->items; it < backends->items + backends->count; it++) {
        cli_json_object(json, NULL);
        cli_json_text(json, "name", it->info.name);
        cli_json_text(json, "state", state_of(it));
        cli_json_text(json, "detail", it->info.detail);
        cli_json_text(json, "path", it->info.path);
        cli_json_bool(json, "optional", it->info.optional);
        cli_ops_json(it->info.ops, json);
        cli_json_end(json);
    }
    cli_json_end(json);
}
