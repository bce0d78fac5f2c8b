/* A backend whose code runs when a thread that has used it ends, even after the last close. */
#include <pthread.h>
#include <string.h>

#include <xcopy/backend.h>

static pthread_key_t key;

static void on_thread_exit(void *byte)
{
    ++*(uint8_t *)byte;
}

__attribute__((constructor)) static void make_key(void)
{
    pthread_key_create(&key, on_thread_exit);
}

static const char *supports(void *state, const xcopy_request *request, const xcopy_lane *lane)
{
    (void)state, (void)lane;
    return request->bytes == 1 && request->dst.kind == XCOPY_KIND_HOST ? NULL : "it moves one byte";
}

/* The destination's byte goes up by one when the thread ends. */
static xcopy_status run(void *state, const xcopy_request *request, xcopy_lane *lane)
{
    (void)state, (void)lane;
    const xcopy_box *box = request->memcpy3d.boxes;
    pthread_setspecific(key, memcpy(box->dst.ptr, box->src.ptr, 1));
    return XCOPY_OK;
}

const xcopy_backend *xcopy_backend_entry(void)
{
    static const xcopy_op_table table = {.size = sizeof table, .supports = supports, .run = run};
    static const xcopy_backend backend = {XCOPY_BACKEND_HEAD("keyed"), .memcpy3d = &table};
    return &backend;
}
