/* Fork and exit. Each test is a child process, so this one never touches the GPU. */
#include "support/support.h"

#include <dirent.h>
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    BYTES = 16 << 20, /* enough to be shared among threads */
    HANG_SECONDS = 120,
};

#ifdef ON_GPU
#define KIND XCOPY_KIND_DEVICE
#else
#define KIND XCOPY_KIND_HOST
#endif

static xcopy_context *ctx;

/* In a child, cmocka would go on to the other tests. */
#define demand(condition) ((condition) ? (void)0 : give_up(__LINE__, #condition))
static _Noreturn void give_up(int line, const char *condition)
{
    fprintf(stderr, "%s:%d: %s is false (%s)\n", __FILE__, line, condition, xcopy_error_message());
    _exit(EXIT_FAILURE);
}

static int in_child(void (*body)(void))
{
    fflush(NULL);
    const pid_t child = fork();
    if (child == 0) {
        alarm(HANG_SECONDS);
        body();
        exit(EXIT_SUCCESS);
    }
    int status;
    return child > 0 && waitpid(child, &status, 0) == child ? status : -1;
}

static void round_trip(xcopy_kind kind, size_t bytes)
{
    static uint8_t src[BYTES], dst[BYTES];
    static uint64_t seed;
    xcopy_buffer *buffer;
    test_fill_random(src, bytes, seed++);
    demand(xcopy_buffer_create(ctx, xcopy_buffer_params(.bytes = bytes, .kind = kind), &buffer) ==
           XCOPY_OK);
    demand(test_copy(ctx, xcopy_buffer_ptr(buffer), src, bytes, NULL) == XCOPY_OK);
    demand(test_copy(ctx, dst, xcopy_buffer_ptr(buffer), bytes, NULL) == XCOPY_OK);
    demand(memcmp(dst, src, bytes) == 0);
    demand(xcopy_buffer_release(buffer, NULL) == XCOPY_OK);
}

static void copy_and_close(void)
{
    round_trip(XCOPY_KIND_HOST, BYTES);
    round_trip(KIND, BYTES);
    xcopy_close(ctx);
}

static void fork_after_host_copies(void)
{
    demand(xcopy_open(NULL, &ctx) == XCOPY_OK);
    round_trip(XCOPY_KIND_HOST, BYTES);
    demand(in_child(copy_and_close) == 0);
    copy_and_close();
}

static void a_child_can_go_on_after_host_copies(void **state)
{
    (void)state;
    assert_int_equal(in_child(fork_after_host_copies), 0);
}

static void close_context(void)
{
    xcopy_close(ctx);
}

/* Handlers run last first, so this one comes after any that the driver has added. */
static void close_at_exit(void)
{
    atexit(close_context);
    demand(xcopy_open(NULL, &ctx) == XCOPY_OK);
    round_trip(KIND, BYTES);
}

static void close_works_from_atexit(void **state)
{
    (void)state;
    assert_int_equal(in_child(close_at_exit), 0);
}

static size_t count_entries(const char *path)
{
    DIR *dir = opendir(path);
    demand(dir);
    size_t count = 0;
    while (readdir(dir))
        count++;
    closedir(dir);
    return count;
}

static void open_and_close(int times, size_t bytes)
{
    for (int i = 0; i < times; i++) {
        demand(xcopy_open(NULL, &ctx) == XCOPY_OK);
        round_trip(KIND, bytes);
        xcopy_close(ctx);
    }
}

static void open_and_close_often(void)
{
    open_and_close(2, BYTES);
    open_and_close(8, 4096);
    const size_t heap = mallinfo2().uordblks, files = count_entries("/proc/self/fd");
    const size_t threads = count_entries("/proc/self/task");
    open_and_close(98, 4096);
    open_and_close(2, BYTES);
    demand(count_entries("/proc/self/fd") == files);
    /* A thread that has been joined may be listed for a moment longer. */
    for (int wait = 0; wait < 1000 && count_entries("/proc/self/task") > threads; wait++)
        usleep(1000);
    demand(count_entries("/proc/self/task") <= threads);
    /* malloc's caches count as in use. tests/faults counts every block. */
    demand(mallinfo2().uordblks < heap + 65536);
}

static void a_hundred_opens_and_closes_leave_nothing(void **state)
{
    (void)state;
    assert_int_equal(in_child(open_and_close_often), 0);
}

#ifdef ON_GPU

static xcopy_buffer *inherited;

static void use_the_gpu_in_vain(void)
{
    xcopy_buffer *buffer;
    xcopy_queue *queue;
    demand(xcopy_buffer_create(ctx, xcopy_buffer_params(.bytes = 1, .kind = KIND), &buffer) ==
           XCOPY_ERR_FORKED);
    demand(strstr(xcopy_error_message(), "fork"));
    demand(xcopy_queue_create(ctx, NULL, &queue) == XCOPY_ERR_FORKED);
    demand(xcopy_memcpy3d(ctx,
                          xcopy_memcpy3d_params(.src = {"x"}, .dst = {.buffer = inherited},
                                                .width = 1, .height = 1, .depth = 1),
                          NULL) == XCOPY_ERR_FORKED);
    xcopy_buffer_release(inherited, NULL);
    xcopy_close(ctx);
    _exit(EXIT_SUCCESS); /* the driver's own exit handlers are not meant for a child */
}

static void fork_after_gpu_use(void)
{
    demand(xcopy_open(NULL, &ctx) == XCOPY_OK);
    demand(xcopy_buffer_create(ctx, xcopy_buffer_params(.bytes = 1, .kind = KIND), &inherited) ==
           XCOPY_OK);
    round_trip(KIND, BYTES);
    demand(in_child(use_the_gpu_in_vain) == 0);
    demand(xcopy_buffer_release(inherited, NULL) == XCOPY_OK);
    copy_and_close();
}

static void a_child_forked_after_gpu_use_gets_a_named_error(void **state)
{
    (void)state;
    assert_int_equal(in_child(fork_after_gpu_use), 0);
}

#else

static void *use_plugin_and_close(void *byte)
{
    const char *ini = "[backend keyed]\npath = " KEYED_PATH "\n[memcpy3d]\nbackends = keyed\n";
    demand(xcopy_open(xcopy_open_params(.config_text = ini), &ctx) == XCOPY_OK);
    demand(test_copy(ctx, byte, "a", 1, NULL) == XCOPY_OK);
    xcopy_close(ctx);
    return NULL;
}

static void end_a_thread_after_close(void)
{
    char byte = 0;
    pthread_t thread;
    demand(pthread_create(&thread, NULL, use_plugin_and_close, &byte) == 0);
    pthread_join(thread, NULL);
    demand(byte == 'b');
}

static void a_plugins_thread_key_destructor_outlives_close(void **state)
{
    (void)state;
    assert_int_equal(in_child(end_a_thread_after_close), 0);
}

#endif

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_child_can_go_on_after_host_copies),
        cmocka_unit_test(close_works_from_atexit),
        cmocka_unit_test(a_hundred_opens_and_closes_leave_nothing),
#ifdef ON_GPU
        cmocka_unit_test(a_child_forked_after_gpu_use_gets_a_named_error),
#else
        cmocka_unit_test(a_plugins_thread_key_destructor_outlives_close),
#endif
    };
#ifdef ON_GPU
    const int found = in_child(test_require_gpu);
    if (found != 0)
        return WIFEXITED(found) ? WEXITSTATUS(found) : EXIT_FAILURE;
#endif
    return cmocka_run_group_tests(tests, NULL, NULL);
}
