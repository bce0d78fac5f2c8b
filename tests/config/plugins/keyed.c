/* A backend that leaves a destructor on each thread that it serves, and can be told not to start.
 */
#include <pthread.h>

#include <xcopy/backend.h>

static pthread_key_t key;
static pthread_once_t once = PTHREAD_ONCE_INIT;

/* The value is the request's destination, so that the test sees that this ran. */
static void at_thread_exit(void *byte)
{
    *(uint8_t *)byte = 0xdd;
}

static void create_key(void)
{
    pthread_key_create(&key, at_thread_exit);
}

static xcopy_status start(const xcopy_host *host, const xcopy_option_value *values, void **state)
{
    *state = NULL;
    if (values[0].number == 1)
        return host->fail(XCOPY_ERR_UNAVAILABLE, "there is no such card");
    if (values[0].number == 2)
        return host->fail(XCOPY_ERR_DRIVER, "the card is on fire");
    pthread_once(&once, create_key);
    return XCOPY_OK;
}

static const char *supports(void *state, const xcopy_request *request, const xcopy_lane *lane)
{
    (void)state, (void)request, (void)lane;
    return NULL;
}

static xcopy_status run(void *state, const xcopy_request *request, xcopy_lane *lane)
{
    (void)state, (void)lane;
    pthread_setspecific(key, request->memcpy3d.boxes[0].dst.ptr);
    return XCOPY_OK;
}

const xcopy_backend *xcopy_backend_entry(void)
{
    static const xcopy_option option = {"card", XCOPY_OPTION_CHOICE, "good", "good, none, broken"};
    static const xcopy_op_table table = {sizeof table, supports, run};
    static const xcopy_backend backend = {
        XCOPY_BACKEND_HEAD("keyed"), .options = &option, .option_count = 1, .start = start,
        .memcpy3d = &table,
    };
    return &backend;
}
