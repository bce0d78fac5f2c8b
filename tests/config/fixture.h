/* What the tests of configuration share: a scratch directory, and a backend that records. */
#ifndef XCOPY_TESTS_CONFIG_FIXTURE_H
#define XCOPY_TESTS_CONFIG_FIXTURE_H

#include <stdio.h>
#include <string.h>

#include <xcopy/backend.h>

#include "support/support.h"

#define PLUGIN(name) TEST_PLUGIN_DIR "/lib" name ".so"

/* Two lines each. MOCK declares `mock`, whose options may follow. */
#define CPU "[backend cpu]\npath = libxcopy-cpu.so\n"
#define MOCK(name) "[backend " name "]\npath = " PLUGIN("relay") "\n"

/* Runs a test in an empty working directory, with `mock` as it first was. */
#define FRESH(test) cmocka_unit_test_setup_teardown(test, fixture_setup, fixture_teardown)
int fixture_setup(void **state);
int fixture_teardown(void **state);

void write_bytes(const char *path, const void *bytes, size_t length);
void write_text(const char *path, const char *text);

/* Saves the text as test.ini and opens that. */
xcopy_status try_ini(const char *text, xcopy_context **ctx);
xcopy_context *open_ini(const char *text);

#define assert_contains(text, words)                                                               \
    (strstr(text, words) ? (void)0                                                                 \
                         : test_fail(__FILE__, __LINE__, "\"%s\" is not in: %s", words, text))

/* The text is refused as a configuration, with a message that has the words. */
#define assert_bad_ini(text, words)                                                                \
    assert_refused(try_ini(text, &(xcopy_context *){0}), XCOPY_ERR_CONFIG, words)

/* The routing table, a row a line, as "name ops conditions -> backends". Valid until next time. */
const char *routing_of(xcopy_context *ctx);
xcopy_backend_info backend_of(xcopy_context *ctx, size_t index);

/* A host copy of `count` runs of `run` bytes, with gaps on both sides: at most 2 KiB. */
xcopy_status copy_rows(xcopy_context *ctx, uint64_t run, uint64_t count, xcopy_queue *queue);

/* The mock has every operation but array_map, and moves no byte. */
enum mock_option {
    MOCK_DECLINE, /* its reason for declining every request */
    MOCK_FAULT,   /* none, unavailable, first_start, run, probe */
    MOCK_VIA,     /* it passes requests on to this backend */
    MOCK_LEVEL,   /* auto, or up to 8 */
    MOCK_CHUNK,   /* at least 1 KiB; default 4 KiB */
    MOCK_FAST,
    MOCK_OPTION_COUNT,
};

typedef struct mock_record {
    xcopy_backend descriptor;         /* a test may change it before loading */
    char calls[1024];                 /* such as "start:a run:a stop:a ", as far as there is room */
    const xcopy_option_value *values; /* of the last start */
    const xcopy_host *host;           /* likewise */
    const char *(*supports)(const xcopy_request *request, const xcopy_lane *lane); /* or NULL */
} mock_record;
extern mock_record mock;

void mock_reset(void);

/* Has the mock's object return another descriptor. */
void mock_present(const void *descriptor);

#endif
