/*
 * Opens the input as an ini file. After a line of "%%" comes a second file, to reload.
 *
 * A refusal must name the file and change nothing. A file that loads must route any request,
 * and must reload to the same routing.
 */
#include <sys/mman.h>
#include <unistd.h>

#include "fuzz.h"

#define DIVIDER "\n%%\n"
#define EVERY_BACKEND "[backend a]\npath = libxcopy-cpu.so\n[backend b]\npath = options.so\n"

static int file;
static char path[32];

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc, (void)argv;
    file = memfd_create("ini", MFD_CLOEXEC);
    promise(file >= 0);
    snprintf(path, sizeof path, "/dev/fd/%d", file);
    xcopy_context *ctx;
    promise(xcopy_open(xcopy_open_params(.config_text = EVERY_BACKEND), &ctx) == XCOPY_OK);
    xcopy_close(ctx);
    return 0;
}

/* With no slash, an input can load nothing from outside the plugin directory. */
static void save(const uint8_t *data, size_t size)
{
    uint8_t *bytes = malloc(size + 1);
    promise(bytes);
    for (size_t i = 0; i < size; i++)
        bytes[i] = data[i] == '/' ? '_' : data[i];
    promise(ftruncate(file, 0) == 0 && pwrite(file, bytes, size, 0) == (ssize_t)size);
    free(bytes);
}

static void check_refusal(xcopy_status status)
{
    const char *message = xcopy_error_message();
    promise(status == XCOPY_ERR_CONFIG || status == XCOPY_ERR_PLUGIN);
    promise(strncmp(message, path, strlen(path)) == 0 && message[strlen(path)] == ':');
}

static uint64_t mix(uint64_t hash, const char *text)
{
    do
        hash = (hash ^ (uint8_t)*text) * 0x100000001b3;
    while (*text++);
    return hash;
}

static uint64_t fingerprint(xcopy_context *ctx)
{
    uint64_t hash = xcopy_backend_count(ctx);
    for (size_t i = 0; i < xcopy_rule_count(ctx); i++) {
        xcopy_rule_info rule = {sizeof rule};
        promise(xcopy_rule_query(ctx, i, &rule) == XCOPY_OK);
        hash = mix(mix(mix(hash + rule.ops, rule.name), rule.conditions), rule.backends);
    }
    return hash;
}

static void route_some(xcopy_context *ctx)
{
    for (unsigned i = 0; i < 12; i++) {
        const xcopy_explain_params *request =
            xcopy_explain_params(.op = i % 4, .src = i / 4, .dst = i % 3, .run = 1u << i,
                                 .count = 1 + i, .tag = i % 2 ? "swap" : NULL);
        xcopy_explanation it = {sizeof it};
        promise(xcopy_explain(ctx, request, &it) == XCOPY_OK);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const uint8_t *second = memmem(data, size, DIVIDER, strlen(DIVIDER));
    save(data, second ? (size_t)(second - data) : size);
    xcopy_context *ctx = NULL;
    xcopy_status status = xcopy_open(xcopy_open_params(.config_path = path), &ctx);
    if (status != XCOPY_OK) {
        check_refusal(status);
        promise(!ctx);
        return 0;
    }
    route_some(ctx);

    const uint64_t before = fingerprint(ctx);
    if (second) {
        second += strlen(DIVIDER);
        save(second, size - (size_t)(second - data));
    }
    status = xcopy_reload(ctx, NULL);
    promise(second || status == XCOPY_OK);
    if (status != XCOPY_OK)
        check_refusal(status);
    promise((second && status == XCOPY_OK) || fingerprint(ctx) == before);
    route_some(ctx);
    xcopy_close(ctx);
    return 0;
}
