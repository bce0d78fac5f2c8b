#include "core/runtime/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/place.h"
#include "core/runtime/operation.h"

#define QUOTE(x) #x
#define VERSION(major, minor, patch) QUOTE(major) "." QUOTE(minor) "." QUOTE(patch)

/* A size beyond this is a struct whose first field was never set. */
#define SIZED_MAX 65536

static _Thread_local char message[XC_MESSAGE_MAX];

const char *xcopy_version(void)
{
    return VERSION(XCOPY_VERSION_MAJOR, XCOPY_VERSION_MINOR, XCOPY_VERSION_PATCH);
}

const char *xcopy_error_message(void)
{
    return message;
}

/* Formats through a copy, since an argument may be the old message. */
xcopy_status xcopy_error_set(xcopy_status status, const char *format, ...)
{
    char text[XC_MESSAGE_MAX] = "";
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    memcpy(message, text, sizeof text);
    return status;
}

static xcopy_status read_size(const void *theirs, const char *name, size_t *size)
{
    if (!theirs)
        return xc_missing(name);
    memcpy(size, theirs, sizeof *size);
    if (*size < sizeof *size || *size > SIZED_MAX || *size % sizeof *size)
        return xc_fail(XCOPY_ERR_INVALID, "%s.size is %zu: set it to the size of the struct", name,
                       *size);
    return XCOPY_OK;
}

xcopy_status xc_sized_read(void *ours, size_t size, const void *theirs, const char *name)
{
    size_t given;
    XC_TRY(read_size(theirs, name, &given));
    for (size_t i = size; i < given; i++) {
        if (((const char *)theirs)[i])
            return xc_fail(XCOPY_ERR_INVALID, "%s sets a field, at byte %zu, that xcopy %s lacks",
                           name, i, xcopy_version());
    }
    if (XC_SELDOM(given < size))
        memset(mempcpy(ours, theirs, given), 0, size - given);
    else
        memcpy(ours, theirs, size);
    memcpy(ours, &size, sizeof size);
    return XCOPY_OK;
}

xcopy_status xc_sized_read_entry(void *ours, size_t size, const void *theirs, size_t index,
                                 const char *name)
{
    size_t stride, given;
    XC_TRY(read_size(theirs, name, &stride));
    const char *entry = (const char *)theirs + index * stride;
    memcpy(&given, entry, sizeof given);
    if (given != stride)
        return xc_fail(XCOPY_ERR_INVALID, "%s.size is %zu, but the first entry's is %zu", name,
                       given, stride);
    return xc_sized_read(ours, size, entry, name);
}

xcopy_status xc_sized_write(void *theirs, const void *ours, size_t size, const char *name)
{
    size_t given;
    XC_TRY(read_size(theirs, name, &given));
    memset(theirs, 0, given);
    memcpy(theirs, ours, given < size ? given : size);
    memcpy(theirs, &given, sizeof given);
    return XCOPY_OK;
}

#define NAME_OF(names, value) ((unsigned)(value) < XC_COUNT_OF(names) ? (names)[value] : "unknown")

const char *xcopy_status_name(xcopy_status status)
{
    static const char *const names[] = {
        "ok",          "not_ready", "invalid", "range",  "overlap", "config",  "plugin", "no_route",
        "unavailable", "no_memory", "budget",  "driver", "timeout", "capture", "forked", "peer",
    };
    return NAME_OF(names, status);
}

const char *xcopy_kind_name(xcopy_kind kind)
{
#define KIND_NAME(kind, name, traits) [kind] = (name),
    static const char *const names[] = {XC_KINDS(KIND_NAME)};
    return NAME_OF(names, kind);
}

const char *xcopy_op_name(xcopy_op op)
{
    return (unsigned)op < xc_op_count ? xc_ops[op]->name : "unknown";
}

unsigned xcopy_kind_count(void)
{
    return XC_KIND_COUNT;
}

unsigned xcopy_op_count(void)
{
    return xc_op_count;
}
