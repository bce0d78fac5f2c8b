#include <dlfcn.h>
#include <pthread.h>

#include "fixture.h"

#undef fail /* cmocka's, which hides the host table's */

enum {
    FAULT_NONE,
    FAULT_UNAVAILABLE,
    FAULT_FIRST_START,
    FAULT_RUN,
    FAULT_PROBE,
};

typedef struct instance {
    const xcopy_host *host;
    const xcopy_option_value *values;
} instance;

mock_record mock;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void record(const char *call, const xcopy_host *host)
{
    pthread_mutex_lock(&lock);
    const size_t used = strlen(mock.calls);
    snprintf(mock.calls + used, sizeof mock.calls - used, "%s:%s ", call, host->name);
    pthread_mutex_unlock(&lock);
}

static xcopy_status start(const xcopy_host *host, const xcopy_option_value *values, void **state)
{
    pthread_mutex_lock(&lock);
    const bool is_first = !mock.calls[0];
    mock.host = host;
    mock.values = values;
    pthread_mutex_unlock(&lock);
    record("start", host);

    if (values[MOCK_FAULT].number == FAULT_UNAVAILABLE)
        return host->fail(XCOPY_ERR_UNAVAILABLE, "there is no such card");
    if (values[MOCK_FAULT].number == FAULT_FIRST_START && is_first)
        return host->fail(XCOPY_ERR_NO_MEMORY, "no room yet");
    instance *self = *state = malloc(sizeof *self);
    if (!self)
        return host->fail(XCOPY_ERR_NO_MEMORY, "no room");
    *self = (instance){host, values};
    return XCOPY_OK;
}

static void stop(void *state)
{
    record("stop", ((instance *)state)->host);
    free(state);
}

static xcopy_status probe(void *state, char *line, size_t capacity)
{
    const instance *self = state;
    if (self->values[MOCK_FAULT].number == FAULT_PROBE)
        return self->host->fail(XCOPY_ERR_UNAVAILABLE, "the slot is empty");
    snprintf(line, capacity, "card of %s", self->host->name);
    return XCOPY_OK;
}

static const char *supports(void *state, const xcopy_request *request, const xcopy_lane *lane)
{
    const instance *self = state;
    const xcopy_option_value *values = self->values;
    if (mock.supports)
        return mock.supports(request, lane);
    if (values[MOCK_VIA].peer)
        return self->host->peer_supports(values[MOCK_VIA].peer, request, (xcopy_lane *)lane);
    return *values[MOCK_DECLINE].text ? values[MOCK_DECLINE].text : NULL;
}

static xcopy_status run(void *state, const xcopy_request *request, xcopy_lane *lane)
{
    const instance *self = state;
    record("run", self->host);
    if (self->values[MOCK_FAULT].number == FAULT_RUN)
        return self->host->fail(XCOPY_ERR_DRIVER, "the card fell out");
    xcopy_peer *via = self->values[MOCK_VIA].peer;
    return via ? self->host->peer_run(via, request, lane) : XCOPY_OK;
}

void mock_present(const void *descriptor)
{
    void *object = dlopen(PLUGIN("relay"), RTLD_NOW | RTLD_NODELETE);
    require(object);
    const void **slot = dlsym(object, "relay_descriptor");
    require(slot);
    *slot = descriptor;
    dlclose(object);
}

void mock_reset(void)
{
    static const xcopy_op_table table = {sizeof table, supports, run};
    static const xcopy_option options[MOCK_OPTION_COUNT] = {
        [MOCK_DECLINE] = {"decline", XCOPY_OPTION_TEXT},
        [MOCK_FAULT] = {"fault", XCOPY_OPTION_CHOICE, "none",
                        "none, unavailable, first_start, run, probe"},
        [MOCK_VIA] = {"via", XCOPY_OPTION_BACKEND, ""},
        [MOCK_LEVEL] = {"level", XCOPY_OPTION_COUNT, "auto", .max = 8},
        [MOCK_CHUNK] = {"chunk", XCOPY_OPTION_BYTES, "4K", .min = 1024},
        [MOCK_FAST] = {"fast", XCOPY_OPTION_BOOL, "true"},
    };
    mock = (mock_record){{
        XCOPY_BACKEND_HEAD("mock"),
        .options = options,
        .option_count = MOCK_OPTION_COUNT,
        .start = start,
        .stop = stop,
        .probe = probe,
        .memcpy3d = &table,
        .dma = &table,
        .gather_scatter = &table,
    }};
    mock_present(&mock.descriptor);
}
