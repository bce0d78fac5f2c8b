/*
 * Frees pinned memory, sparse arrays and pools. That waits for the whole GPU, which would ruin a
 * graph that is being captured, so it happens only where the caller can foresee it: never in a
 * sweep. What a sweep lets go of is freed by the next allocation, release or synchronize().
 */
#include "native.h"

typedef struct postponed {
    struct postponed *next;
    xc_release_fn *release;
    void *object;
} postponed;

static postponed *waiting;
_Thread_local int xc_sweep_depth;

static void postpone(xc_release_fn *release, void *object)
{
    postponed *entry = PyMem_Malloc(sizeof *entry);
    if (entry) {
        *entry = (postponed){waiting, release, object};
        waiting = entry;
    }
}

static void release_now(xc_release_fn *release, void *object)
{
    PyThreadState *thread = PyEval_SaveThread();
    const xcopy_status status = release(object);
    PyEval_RestoreThread(thread);
    if (status == XCOPY_ERR_CAPTURE)
        postpone(release, object);
}

void xc_release_postponed(void)
{
    postponed *entry = waiting;
    waiting = NULL;
    for (postponed *next; entry; entry = next) {
        next = entry->next;
        release_now(entry->release, entry->object);
        PyMem_Free(entry);
    }
}

void xc_release(xc_release_fn *release, void *object)
{
    if (xc_sweep_depth) {
        postpone(release, object);
    } else {
        xc_release_postponed();
        release_now(release, object);
    }
}
