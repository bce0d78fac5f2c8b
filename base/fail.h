/* Describing a failure, for the core and programs that link it. Backends use host->fail(). */
#ifndef XCOPY_BASE_FAIL_H
#define XCOPY_BASE_FAIL_H

#include <inttypes.h>

#include <xcopy/base.h>

#include "base/try.h"

#define XC_MESSAGE_MAX 1024

/* NOLINTNEXTLINE(readability-redundant-declaration): it adds the attribute */
xcopy_status xcopy_error_set(xcopy_status status, const char *format, ...) __attribute__((cold));

/* Sets the thread's message. A macro, so that the static analyser sees which status results. */
#define xc_fail(status, ...) (xcopy_error_set(status, __VA_ARGS__), (xcopy_status)(status))
#define xc_no_memory() xc_fail(XCOPY_ERR_NO_MEMORY, "out of host memory")

/* Puts words in front of the thread's message. */
#define xc_prefix(status, ...) (xc_message_prefix(__VA_ARGS__), (status))
void xc_message_prefix(const char *format, ...) XCOPY_PRINTF(1, 2) __attribute__((cold));

/* Refuses a NULL argument by name. */
#define xc_missing(name) xc_fail(XCOPY_ERR_INVALID, "%s is NULL", name)

#endif
