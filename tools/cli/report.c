/* What the command says on stderr: failures and progress. */
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "cli.h"

#define ERASE_LINE "\r\033[K"

static bool progress_shown;

int cli_fail(const cli_call *call, const char *format, ...)
{
    char text[2048];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);

    cli_progress_clear();
    fflush(stdout);
    fprintf(stderr, "xcopy: %s\n", text);
    if (call->json) {
        cli_json json = {stdout};
        cli_json_object(&json, NULL);
        cli_json_text(&json, "error", text);
        cli_json_end(&json);
    }
    return CLI_FAILED;
}

xcopy_context *cli_open(const cli_call *call)
{
    xcopy_context *ctx = NULL;
    if (xcopy_open(xcopy_open_params(.config_path = call->config), &ctx) != XCOPY_OK)
        cli_fail(call, "%s", xcopy_error_message());
    return ctx;
}

/* 0 unless stderr is a terminal that can rewrite a line. */
static int terminal_columns(void)
{
    const char *type = getenv("TERM");
    struct winsize size;
    if ((type && strcmp(type, "dumb") == 0) || ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0)
        return 0;
    return size.ws_col ? size.ws_col : 80;
}

void cli_progress(uint64_t done, uint64_t total, const char *format, ...)
{
    const int columns = terminal_columns();
    if (!columns)
        return;

    char text[256];
    const double share = total ? (double)done / (double)total : 0;
    const int used = snprintf(text, sizeof text, "[%3d%%] ", (int)(100 * share));
    va_list args;
    va_start(args, format);
    vsnprintf(text + used, sizeof text - (size_t)used, format, args);
    va_end(args);
    fprintf(stderr, ERASE_LINE "%.*s", columns - 1, text);
    progress_shown = true;
}

void cli_progress_clear(void)
{
    if (progress_shown)
        fputs(ERASE_LINE, stderr);
    progress_shown = false;
}
