/* The examples on the GPU, and the one line of plugins.ini that moves the demo's copies. */
#include <stdio.h>
#include <string.h>

#include "support/support.h"

/* The example succeeds, does not fall back on the CPU, and prints `words`. */
static void run(const char *command, const char *words)
{
    char output[4096];
    const int status = test_shell(command, output, sizeof output);
    print_message("%s", output);
    assert_int_equal(status, 0);
    require(!strstr(output, "on the CPU"));
    require(strstr(output, words));
}

static void example_checks_out(void **command)
{
    run(*command, "ok: ");
}

static void write_forced_ini(const char *backend)
{
    FILE *shipped = fopen(SHIPPED_INI, "r"), *forced = fopen(FORCED_INI, "w");
    require(shipped && forced);
    for (char line[512]; fgets(line, sizeof line, shipped);) {
        fputs(line, forced);
        if (strncmp(line, "[memcpy3d]", strlen("[memcpy3d]")) == 0)
            fprintf(forced, "force = %s\n", backend);
    }
    fclose(shipped);
    assert_int_equal(fclose(forced), 0);
}

static void one_force_line_moves_the_demo(void **state)
{
    (void)state;
    const char *command = "XCOPY_CONFIG='" FORCED_INI "' '" EXAMPLES "/heat' 128 10";
    write_forced_ini("cuda-ce");
    run(command, "halo exchange by cuda-ce:");
    write_forced_ini("cuda-kernel");
    run(command, "halo exchange by cuda-kernel:");
}

#define EXAMPLE(name)                                                                              \
    {                                                                                              \
        name, example_checks_out, .initial_state = "'" EXAMPLES "/" name "'"                       \
    }

int main(void)
{
    test_require_gpu();
    const struct CMUnitTest tests[] = {
        EXAMPLE("heat"),
        EXAMPLE("kv_swap"),
        EXAMPLE("nv12_tiles"),
        EXAMPLE("sparse_window"),
        cmocka_unit_test(one_force_line_moves_the_demo),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
