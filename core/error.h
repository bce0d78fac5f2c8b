/* Describing failures, and reading structs that start with their size. */
#ifndef XCOPY_CORE_ERROR_H
#define XCOPY_CORE_ERROR_H

#include <inttypes.h>

#include <xcopy/base.h>

#define XC_MESSAGE_MAX 1024

/* Sets the thread's message. A macro, so that the static analyser sees which status results. */
#define xc_fail(status, ...) (xcopy_error_set(status, __VA_ARGS__), (xcopy_status)(status))
#define xc_no_memory() xc_fail(XCOPY_ERR_NO_MEMORY, "out of host memory")

/* Puts words in front of the thread's message. */
#define xc_prefix(status, ...) (xc_message_prefix(__VA_ARGS__), (status))
void xc_message_prefix(const char *format, ...) XCOPY_PRINTF(1, 2) __attribute__((cold));

/* Refuses a NULL argument by name. */
#define xc_missing(name) xc_fail(XCOPY_ERR_INVALID, "%s is NULL", name)

/* Returns from the caller if `call` fails. For functions that have nothing to clean up. */
#define XC_TRY(call)                                                                               \
    do {                                                                                           \
        const xcopy_status tried = (call);                                                         \
        if (tried != XCOPY_OK)                                                                     \
            return tried;                                                                          \
    } while (0)

static inline xcopy_status xc_flags_check(uint64_t flags, uint64_t known, const char *name)
{
    if (flags & ~known)
        return xc_fail(XCOPY_ERR_INVALID, "%s has bits 0x%" PRIx64 " that mean nothing here", name,
                       flags & ~known);
    return XCOPY_OK;
}

/* Copies the caller's struct into ours: zeroes what it lacks, refuses fields that we lack. */
xcopy_status xc_sized_read(void *ours, size_t size, const void *theirs, const char *name);

/* The same for entry `index` of the caller's array, whose stride is its first entry's size. */
xcopy_status xc_sized_read_entry(void *ours, size_t size, const void *theirs, size_t index,
                                 const char *name);

/* Copies our struct into the caller's, as far as its size allows. */
xcopy_status xc_sized_write(void *theirs, const void *ours, size_t size, const char *name);

#endif
