#include "fixture.h"

#include <ftw.h>
#include <unistd.h>

static char directory[4096];

static int remove_entry(const char *path, const struct stat *file, int type, struct FTW *walk)
{
    (void)file, (void)type, (void)walk;
    return remove(path);
}

int fixture_setup(void **state)
{
    (void)state;
    unsetenv("XCOPY_CONFIG");
    unsetenv("XCOPY_LOG");
    mock_reset();
    snprintf(directory, sizeof directory, "%s/scratch-XXXXXX", TEST_PLUGIN_DIR);
    return mkdtemp(directory) ? chdir(directory) : -1;
}

int fixture_teardown(void **state)
{
    (void)state;
    return chdir("/") || nftw(directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

void write_bytes(const char *path, const void *bytes, size_t length)
{
    FILE *file = fopen(path, "wb");
    require(file);
    const size_t written = fwrite(bytes, 1, length, file);
    require(fclose(file) == 0 && written == length);
}

void write_text(const char *path, const char *text)
{
    write_bytes(path, text, strlen(text));
}

xcopy_status try_ini(const char *text, xcopy_context **ctx)
{
    write_text("test.ini", text);
    return xcopy_open(xcopy_open_params(.config_path = "test.ini"), ctx);
}

xcopy_context *open_ini(const char *text)
{
    xcopy_context *ctx;
    assert_ok(try_ini(text, &ctx));
    return ctx;
}

const char *routing_of(xcopy_context *ctx)
{
    static char text[8192];
    size_t used = 0;
    text[0] = '\0';
    for (size_t i = 0; i < xcopy_rule_count(ctx); i++) {
        xcopy_rule_info rule = {sizeof rule};
        assert_ok(xcopy_rule_query(ctx, i, &rule));
        used +=
            (size_t)snprintf(text + used, sizeof text - used, "%s %x %s%s-> %s\n", rule.name,
                             rule.ops, rule.conditions, *rule.conditions ? " " : "", rule.backends);
        require(used < sizeof text);
    }
    return text;
}

xcopy_backend_info backend_of(xcopy_context *ctx, size_t index)
{
    xcopy_backend_info info = {sizeof info};
    assert_ok(xcopy_backend_query(ctx, index, &info));
    return info;
}

xcopy_status copy_rows(xcopy_context *ctx, uint64_t run, uint64_t count, xcopy_queue *queue)
{
    static const uint8_t src[4096];
    uint8_t dst[sizeof src];
    return xcopy_memcpy3d(ctx,
                          xcopy_memcpy3d_params(.src = {.ptr = src, .row_pitch = 2 * run},
                                                .dst = {.ptr = dst, .row_pitch = 2 * run},
                                                .width = run, .height = count, .depth = 1),
                          queue);
}
