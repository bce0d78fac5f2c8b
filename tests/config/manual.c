/* The reference pages name all that exists, and their example works. */
#include <dlfcn.h>

#include "fixture.h"

#define ROOT TEST_SOURCE_DIR "/../.."

static char page[1 << 16];

static void read_into(char *text, size_t capacity, FILE *file, int (*finish)(FILE *))
{
    require(file);
    const size_t length = fread(text, 1, capacity - 1, file);
    require(finish(file) == 0 && length < capacity - 1);
    text[length] = '\0';
}

/* The part of the page from a heading to the next one of its level. The caller frees it. */
static char *section_of(const char *level, const char *title)
{
    char heading[256];
    snprintf(heading, sizeof heading, "%s%s\n", level, title);
    const char *start = strstr(page, heading);
    if (!start)
        test_fail(__FILE__, __LINE__, "the page has no section on %s", title);
    const char *end = strstr(start + 1, level);
    char *section = strndup(start, end ? (size_t)(end - start) : sizeof page);
    require(section);
    return section;
}

static void check_backend(const char *path)
{
    void *object = dlopen(path, RTLD_NOW | RTLD_NODELETE);
    require(object);
    const xcopy_backend *(*entry)(void) = dlsym(object, "xcopy_backend_entry");
    require(entry && dlclose(object) == 0);
    char *section = section_of("\n### ", strrchr(path, '/') + 1);
    for (size_t i = 0; i < entry()->option_count; i++) {
        const xcopy_option *option = &entry()->options[i];
        const bool has_default = option->fallback && *option->fallback;
        char row[256];
        snprintf(row, sizeof row, has_default ? "| `%s` | `%s` |" : "| `%s` | none |", option->name,
                 option->fallback);
        assert_contains(section, row);
    }
    free(section);
}

static void the_ini_reference_has_every_option_with_its_default(void **state)
{
    (void)state;
    read_into(page, sizeof page, fopen(ROOT "/docs/configuration.md", "r"), fclose);
    xcopy_context *ctx;
    assert_ok(xcopy_open(NULL, &ctx));
    for (size_t i = 0; i < xcopy_backend_count(ctx); i++) {
        if (backend_of(ctx, i).state != XCOPY_BACKEND_ABSENT)
            check_backend(backend_of(ctx, i).path);
    }
    xcopy_close(ctx);
}

static void the_example_file_routes_as_the_manual_says(void **state)
{
    (void)state;
    read_into(page, sizeof page, fopen(ROOT "/docs/configuration.md", "r"), fclose);
    char *start = strstr(page, "```ini\n"), *end = start ? strstr(start, "\n```") : NULL;
    require(end);
    *end = '\0';
    xcopy_context *ctx = open_ini(start + strlen("```ini\n"));
    xcopy_explanation it = {sizeof it};
    assert_ok(xcopy_explain(ctx,
                            xcopy_explain_params(.src = XCOPY_KIND_PINNED, .dst = XCOPY_KIND_DEVICE,
                                                 .run = 1024, .count = 4096),
                            &it));
    assert_string_equal(it.rule, "wide-rows-over-pcie");
    assert_string_equal(it.candidates[0].name, "cuda-ce");
    xcopy_close(ctx);
}

/* Calls `visit` with the first word of each row in a command's help. */
static void visit_help(const char *command, void (*visit)(const char *command, const char *word))
{
    char line[1024], help[8192], word[64];
    snprintf(line, sizeof line, "'%s' %s --help", TEST_COMMAND, command);
    read_into(help, sizeof help, popen(line, "r"), pclose);
    assert_contains(help, "\n  ");
    for (const char *row = help; (row = strstr(row, "\n  ")); row++) {
        if (row[3] != ' ' && sscanf(row, "%63s", word) == 1)
            visit(command, word);
    }
}

static void check_option(const char *command, const char *option)
{
    char escaped[128] = "", *out = escaped;
    for (; *option; option++)
        out = *option == '-' ? stpcpy(out, "\\-") : mempcpy(out, option, 1);
    char *own = section_of("\n.SS ", command), *common = section_of("\n.SH ", "COMMON OPTIONS");
    if (!strstr(common, escaped))
        assert_contains(own, escaped);
    free(own);
    free(common);
}

static void check_command(const char *none, const char *command)
{
    (void)none;
    visit_help(command, check_option);
}

static void the_man_page_has_every_command_and_option(void **state)
{
    (void)state;
    read_into(page, sizeof page, fopen(ROOT "/tools/cli/xcopy.1", "r"), fclose);
    visit_help("", check_command);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FRESH(the_ini_reference_has_every_option_with_its_default),
        FRESH(the_example_file_routes_as_the_manual_says),
        FRESH(the_man_page_has_every_command_and_option),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
