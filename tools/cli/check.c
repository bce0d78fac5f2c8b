/* xcopy check: whether the file loads, and whether each backend that it requires starts. */
#include "backends.h"

int cli_check(cli_call *call)
{
    cli_parse(call, NULL);
    xcopy_context *ctx = cli_open(call);
    if (!ctx)
        return CLI_FAILED;
    cli_backends backends;
    cli_backends_probe(ctx, &backends);

    bool ok = true;
    for (const cli_backend *it = backends.items; it < backends.items + backends.count; it++) {
        if (it->broken)
            fprintf(stderr, "xcopy: backend %s (%s) cannot start: %s\n", it->info.name,
                    it->info.path, it->info.detail);
        ok &= !it->broken;
    }
    if (call->json) {
        cli_json json = {stdout};
        cli_json_object(&json, NULL);
        cli_json_bool(&json, "ok", ok);
        cli_json_text(&json, "config", xcopy_config_path(ctx));
        cli_backends_json(&backends, &json);
        cli_json_end(&json);
    } else {
        printf("%s: %s\n", xcopy_config_path(ctx), ok ? "ok" : "failed");
        cli_backends_print(&backends);
    }
    xcopy_close(ctx);
    return ok ? CLI_OK : CLI_FAILED;
}
