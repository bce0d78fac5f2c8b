/* A backend with an option of every type, for the ini fuzzer. */
#include <xcopy/backend.h>

static const char *supports(void *state, const xcopy_request *request, const xcopy_lane *lane)
{
    (void)state, (void)lane;
    return request->count % 2 ? "the count is odd" : NULL;
}

static xcopy_status run(void *state, const xcopy_request *request, xcopy_lane *lane)
{
    (void)state, (void)request, (void)lane;
    return XCOPY_ERR_UNAVAILABLE;
}

const xcopy_backend *xcopy_backend_entry(void)
{
    static const xcopy_option options[] = {
        {"via", XCOPY_OPTION_BACKEND},
        {"also", XCOPY_OPTION_BACKEND},
        {"flag", XCOPY_OPTION_BOOL, "no"},
        {"count", XCOPY_OPTION_COUNT, "2", .min = 1, .max = 100},
        {"size", XCOPY_OPTION_BYTES, "1K"},
        {"choice", XCOPY_OPTION_CHOICE, "x", "x, y"},
        {"text", XCOPY_OPTION_TEXT},
    };
    static const xcopy_op_table table = {sizeof table, supports, run};
    static const xcopy_backend backend = {
        XCOPY_BACKEND_HEAD("options"),
        .options = options,
        .option_count = sizeof options / sizeof *options,
        .dma = &table,
    };
    return &backend;
}
