/* The state of a context's backends, as `info` and `check` show it. */
#ifndef XCOPY_TOOLS_CLI_BACKENDS_H
#define XCOPY_TOOLS_CLI_BACKENDS_H

#include "cli.h"

typedef struct cli_backend {
    xcopy_backend_info info;
    bool broken; /* it failed, and `optional` does not excuse that */
} cli_backend;

typedef struct cli_backends {
    size_t count;
    cli_backend items[XCOPY_MAX_BACKENDS];
} cli_backends;

/* Starts every backend and has it find its hardware. */
void cli_backends_probe(xcopy_context *ctx, cli_backends *backends);

void cli_backends_print(const cli_backends *backends);
void cli_backends_json(const cli_backends *backends, cli_json *json);

/* The operations in a mask, as an array. */
void cli_ops_json(uint32_t ops, cli_json *json);

#endif
