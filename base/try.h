/* Passing a failure on, and keeping the way to success short. */
#ifndef XCOPY_BASE_TRY_H
#define XCOPY_BASE_TRY_H

#include <xcopy/status.h>

/*
 * A driver call leaves the processor's caches and branch predictors cold, so a small copy pays for
 * each line of code that it touches and each jump that it takes.
 */
#define XC_HOT_PATH __attribute__((flatten))   /* inlines all that a function calls, */
#define XC_SIDE_PATH __attribute__((noinline)) /* but for these */
#define XC_SELDOM(condition) __builtin_expect(!!(condition), 0)

/* Returns from the caller if `call` fails. For functions that have nothing to clean up. */
#define XC_TRY(call)                                                                               \
    do {                                                                                           \
        const xcopy_status tried = (call);                                                         \
        if (XC_SELDOM(tried != XCOPY_OK))                                                          \
            return tried;                                                                          \
    } while (0)

#endif
