/*
 * The frame of the xcopy command. A subcommand is a function with a row in main.c:
 *
 *     int cli_sample(cli_call *call)
 *     {
 *         uint64_t run = 4096;
 *         cli_parse(call, (const cli_option[]){
 *             {"run", CLI_SIZE, &run, "BYTES", "the length of a run"},
 *             {0},
 *         });
 *         xcopy_context *ctx = cli_open(call);
 *         if (!ctx)
 *             return CLI_FAILED;
 *         ...
 *     }
 */
#ifndef XCOPY_TOOLS_CLI_H
#define XCOPY_TOOLS_CLI_H

#include <stdio.h>

#include <xcopy/xcopy.h>

enum cli_exit {
    CLI_OK = 0,
    CLI_FAILED = 1, /* a failed job or a bad file */
    CLI_USAGE = 2,
};

typedef struct cli_call cli_call;

typedef struct cli_command {
    const char *name;
    const char *operand; /* what its one required operand is called, or NULL if it takes none */
    const char *summary;
    int (*run)(cli_call *call);
} cli_command;

struct cli_call {
    const cli_command *command;
    char **args; /* those after the command's name, up to a NULL */

    /* Set by cli_parse(). */
    const char *config; /* or NULL */
    bool json;
    const char *operand;
};

typedef enum cli_type {
    CLI_FLAG,   /* bool */
    CLI_TEXT,   /* const char * */
    CLI_COUNT,  /* uint64_t */
    CLI_SIZE,   /* uint64_t, from "4096", "4K" or "4KiB" */
    CLI_CHOICE, /* int: the position in `placeholder`, which is a list such as "host,pinned" */
} cli_type;

typedef struct cli_option {
    const char *name; /* without the dashes; NULL ends a table of at most 60 */
    cli_type type;
    void *value;             /* left as it is if the option is not given */
    const char *placeholder; /* stands for the value in --help */
    const char *help;
} cli_option;

/*
 * Reads --config, --json, the operand and `options` (which may be NULL). Exits on --help and on
 * bad usage, so call it before acquiring anything.
 */
void cli_parse(cli_call *call, const cli_option *options);

/* Reports bad usage and exits. */
_Noreturn void cli_usage(const cli_call *call, const char *format, ...) XCOPY_PRINTF(2, 3);

/* Prints "xcopy: ..." to stderr, and with --json {"error": ...} to stdout. Returns CLI_FAILED. */
int cli_fail(const cli_call *call, const char *format, ...) XCOPY_PRINTF(2, 3);

/* Opens the file that --config names, or the usual one. If it cannot, says why and gives NULL. */
xcopy_context *cli_open(const cli_call *call);

/* One line on stderr that each call overwrites, if that is a terminal. Clear it before printing. */
void cli_progress(uint64_t done, uint64_t total, const char *format, ...) XCOPY_PRINTF(3, 4);
void cli_progress_clear(void);

/* Writes one JSON document. Start with `cli_json json = {stdout}`. */
typedef struct cli_json {
    FILE *out;
    unsigned depth;
    uint64_t arrays; /* a bit for each open level that is an array */
    bool filled;     /* the open level has a member */
} cli_json;

/* `key` is NULL at the top and within an array. */
void cli_json_object(cli_json *json, const char *key);
void cli_json_array(cli_json *json, const char *key);
void cli_json_end(cli_json *json);
void cli_json_text(cli_json *json, const char *key, const char *text); /* NULL gives null */
void cli_json_count(cli_json *json, const char *key, uint64_t count);
void cli_json_number(cli_json *json, const char *key, double number); /* NaN gives null */
void cli_json_bool(cli_json *json, const char *key, bool value);

int cli_info(cli_call *call);
int cli_check(cli_call *call);
int cli_explain(cli_call *call);
int cli_bench(cli_call *call);
int cli_tune(cli_call *call);
int cli_conform(cli_call *call);

#endif
