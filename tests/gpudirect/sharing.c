/*
 * Buffers shared between processes. The test exports nothing itself: it starts a copy of this
 * program to do so, since a process that has used the GPU cannot usefully fork.
 */
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "rig.h"

enum {
    BYTES = 3 << 20,
    HALF = BYTES / 2,
    TENSOR_OFFSET = 512 * 33,
    SEED = 42,
};

static uint8_t pattern[BYTES], seen[BYTES];

typedef struct exporter {
    pid_t pid;
    int socket;
    xcopy_share share;
} exporter;

typedef struct envelope {
    struct iovec body;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
    struct msghdr message;
} envelope;

static struct cmsghdr *envelope_for(envelope *e, xcopy_share *share)
{
    *e = (envelope){{share, sizeof *share}};
    e->message = (struct msghdr){.msg_iov = &e->body,
                                 .msg_iovlen = 1,
                                 .msg_control = e->control,
                                 .msg_controllen = sizeof e->control};
    return (struct cmsghdr *)e->control;
}

static void copy(xcopy_context *ctx, void *dst, const void *src, uint64_t bytes)
{
    assert_ok(test_copy(ctx, dst, src, bytes, NULL));
}

/* A part of a larger allocation that is not xcopy's, as a framework's tensor is. */
static xcopy_buffer *tensor(xcopy_context *ctx)
{
    CUcontext context;
    CUdeviceptr pool;
    xcopy_buffer *buffer;
    assert_ok(xc_driver_load(xcopy_error_set));
    assert_cu(Init, 0);
    assert_cu(DevicePrimaryCtxRetain, &context, 0);
    assert_cu(CtxSetCurrent, context);
    assert_cu(MemAlloc, &pool, (size_t)2 * BYTES);
    assert_ok(xcopy_buffer_wrap(ctx, (char *)pool + TENSOR_OFFSET, BYTES, &buffer));
    return buffer;
}

/* Sends a share of the pattern. When told to, checks that the importer has doubled its first half.
 */
static int export_main(xcopy_kind kind, xcopy_share_method method)
{
    alarm(120);
    xcopy_context *ctx;
    xcopy_buffer *buffer;
    assert_ok(xcopy_open(NULL, &ctx));
    if (method == XCOPY_SHARE_IPC)
        buffer = tensor(ctx);
    else
        assert_ok(xcopy_buffer_create(
            ctx, xcopy_buffer_params(.bytes = BYTES, .kind = kind, .flags = XCOPY_BUFFER_SHAREABLE),
            &buffer));
    copy(ctx, xcopy_buffer_ptr(buffer), pattern, BYTES);

    xcopy_share share;
    envelope e;
    assert_ok(xcopy_buffer_export(buffer, method, &share));
    struct cmsghdr *header = envelope_for(&e, &share);
    *header = (struct cmsghdr){CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(header), &share.fd, sizeof(int));
    if (share.fd < 0)
        e.message.msg_controllen = 0;
    require(sendmsg(STDIN_FILENO, &e.message, 0) == sizeof share);

    require(read(STDIN_FILENO, &(char){0}, 1) == 0);
    copy(ctx, seen, xcopy_buffer_ptr(buffer), BYTES);
    assert_ok(xcopy_buffer_release(buffer, NULL));
    xcopy_close(ctx);
    return memcmp(seen, pattern, HALF) != 0 || memcmp(seen + HALF, pattern, HALF) != 0;
}

static exporter exporter_start(xcopy_kind kind, xcopy_share_method method)
{
    int sockets[2];
    require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) == 0);
    exporter other = {.socket = sockets[0]};
    char what[] = {(char)('0' + kind), (char)('0' + method), 0};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, sockets[1], STDIN_FILENO);
    require(posix_spawn(&other.pid, "/proc/self/exe", &actions, NULL,
                        (char *[]){"exporter", "--export", what, NULL}, environ) == 0);
    posix_spawn_file_actions_destroy(&actions);
    close(sockets[1]);

    envelope e;
    struct cmsghdr *header = envelope_for(&e, &other.share);
    require(recvmsg(other.socket, &e.message, MSG_WAITALL | MSG_CMSG_CLOEXEC) ==
            sizeof other.share);
    if (method == XCOPY_SHARE_FD)
        memcpy(&other.share.fd, CMSG_DATA(header), sizeof(int));
    return other;
}

/* Returns its wait status. */
static int exporter_end(const exporter *other, bool killed)
{
    if (killed)
        kill(other->pid, SIGKILL);
    close(other->socket);
    int status;
    require(waitpid(other->pid, &status, 0) == other->pid);
    return status;
}

static xcopy_buffer *import(xcopy_context *ctx, const xcopy_share *share)
{
    xcopy_buffer *buffer;
    assert_ok(xcopy_buffer_import(ctx, share, &buffer));
    assert_int_equal(xcopy_buffer_kind(buffer), share->kind);
    assert_int_equal(xcopy_buffer_bytes(buffer), BYTES);
    return buffer;
}

static void expect_pattern(xcopy_context *ctx, const xcopy_buffer *buffer)
{
    memset(seen, 0, BYTES);
    copy(ctx, seen, xcopy_buffer_ptr(buffer), BYTES);
    require(memcmp(seen, pattern, BYTES) == 0);
}

typedef struct sharing {
    xcopy_kind kind;
    xcopy_share_method method;
    xcopy_context *ctx;
} sharing;

static void each_side_sees_what_the_other_writes(void **state)
{
    const sharing *how = *state;
    const exporter other = exporter_start(how->kind, how->method);
    xcopy_buffer *buffer = import(how->ctx, &other.share);
    close(other.share.fd);
    expect_pattern(how->ctx, buffer);
    const xcopy_buffer_array halves = {.buffer = buffer, .element_size = HALF, .count = 2};
    assert_ok(xcopy_dma(
        how->ctx,
        xcopy_dma_params(.src = halves, .dst = halves, .count = 1, .dst_index = {(int32_t[]){1}}),
        NULL));
    assert_ok(xcopy_buffer_release(buffer, NULL));
    assert_int_equal(exporter_end(&other, false), 0);
}

static void it_outlives_a_killed_exporter(void **state)
{
    const sharing *how = *state;
    const exporter other = exporter_start(how->kind, how->method);
    xcopy_buffer *early = import(how->ctx, &other.share);
    assert_true(WIFSIGNALED(exporter_end(&other, true)));
    expect_pattern(how->ctx, early);
    assert_ok(xcopy_buffer_release(early, NULL));

    /* Now the descriptor alone holds the memory. */
    xcopy_buffer *late = import(how->ctx, &other.share);
    close(other.share.fd);
    expect_pattern(how->ctx, late);
    assert_ok(xcopy_buffer_release(late, NULL));
}

static void a_descriptor_that_is_not_the_buffer_is_refused(void **state)
{
    const sharing *how = *state;
    const exporter other = exporter_start(how->kind, how->method);
    int ends[2];
    const int file = memfd_create("impostor", 0);
    require(pipe(ends) == 0 && file >= 0 && ftruncate(file, BYTES) == 0);
    const int impostors[] = {-1, 1000, ends[0], file, other.socket};
    xcopy_buffer *buffer = NULL;
    xcopy_share share = other.share;
    for (size_t i = 0; i < sizeof impostors / sizeof *impostors; i++) {
        share.fd = impostors[i];
        assert_refused(xcopy_buffer_import(how->ctx, &share, &buffer), XCOPY_ERR_INVALID, "fd");
    }
    share = other.share;
    share.bytes *= 4;
    assert_refused(xcopy_buffer_import(how->ctx, &share, &buffer), XCOPY_ERR_RANGE, "bytes");
    share = other.share;
    memset(share.opaque, 0, sizeof share.opaque);
    assert_refused(xcopy_buffer_import(how->ctx, &share, &buffer), XCOPY_ERR_INVALID, "export");
    assert_null(buffer);

    assert_ok(xcopy_buffer_release(import(how->ctx, &other.share), NULL));
    exporter_end(&other, true);
    require(!close(other.share.fd) && !close(file) && !close(ends[0]) && !close(ends[1]));
}

static void a_kernel_fetches_between_two_imported_buffers(void **state)
{
    test_rig *rig = *state;
    const exporter others[] = {exporter_start(XCOPY_KIND_DEVICE, XCOPY_SHARE_FD),
                               exporter_start(XCOPY_KIND_PINNED, XCOPY_SHARE_FD)};
    xcopy_buffer *buffers[2];
    xcopy_buffer_array arrays[2];
    for (int i = 0; i < 2; i++) {
        buffers[i] = import(rig->ctx, &others[i].share);
        arrays[i] = (xcopy_buffer_array){.buffer = buffers[i], .element_size = HALF, .count = 2};
        close(others[i].share.fd);
    }
    rig_datapath(rig, xcopy_datapath_params(arrays, .array_count = 2));
    test_request requests[] = {{.dst = {0, 1}, .src = {1, 0}}, {.dst = {1, 1}, .src = {0, 0}}};
    rig_run_ok(rig, "script_block", requests, 2);
    assert_int_equal(rig_info(rig).descriptors, rig->proxy ? 2 : 0);
    for (int i = 0; i < 2; i++) {
        assert_int_equal(exporter_end(&others[i], false), 0);
        assert_ok(xcopy_buffer_release(buffers[i], NULL));
    }
}

static void device_memory_exports_as_a_dma_buf(void **state)
{
    const sharing *how = *state;
    xcopy_device_info gpu = {sizeof gpu};
    assert_ok(xcopy_device_query(how->ctx, 0, &gpu));
    if (!(gpu.features & XCOPY_DEVICE_DMA_BUF))
        skip();
    for (uint64_t flags = 0; flags <= XCOPY_BUFFER_SHAREABLE; flags++) {
        xcopy_buffer *buffer, *imported;
        xcopy_share share;
        assert_ok(xcopy_buffer_create(
            how->ctx, xcopy_buffer_params(.bytes = BYTES, .kind = how->kind, .flags = flags),
            &buffer));
        assert_ok(xcopy_buffer_export(buffer, XCOPY_SHARE_DMA_BUF, &share));
        assert_true(share.bytes == BYTES && fcntl(share.fd, F_GETFD) >= 0);
        assert_refused(xcopy_buffer_import(how->ctx, &share, &imported), XCOPY_ERR_INVALID,
                       "other drivers");
        close(share.fd);
        assert_ok(xcopy_buffer_release(buffer, NULL));
    }
}

static int open_context(void **state)
{
    return xcopy_open(NULL, &((sharing *)*state)->ctx) != XCOPY_OK;
}

static int close_context(void **state)
{
    xcopy_close(((sharing *)*state)->ctx);
    return 0;
}

#define SHARED(test, kind, method)                                                                 \
    {                                                                                              \
#test " " #kind " " #method, test, open_context, close_context, &(sharing)                 \
        {                                                                                          \
            XCOPY_KIND_##kind, XCOPY_SHARE_##method                                                \
        }                                                                                          \
    }
#define SHARED_BY_FD(kind)                                                                         \
    SHARED(each_side_sees_what_the_other_writes, kind, FD),                                        \
        SHARED(it_outlives_a_killed_exporter, kind, FD),                                           \
        SHARED(a_descriptor_that_is_not_the_buffer_is_refused, kind, FD)

/* With --host, the part that needs no GPU. */
int main(int argc, char **argv)
{
    test_fill_random(pattern, BYTES, SEED);
    if (argc == 3 && strcmp(argv[1], "--export") == 0)
        return export_main((xcopy_kind)(argv[2][0] - '0'), (xcopy_share_method)(argv[2][1] - '0'));

    const struct CMUnitTest host[] = {SHARED_BY_FD(HOST)};
    if (argc == 2 && strcmp(argv[1], "--host") == 0)
        return cmocka_run_group_tests(host, NULL, NULL);

    test_require_gpu();
    const struct CMUnitTest gpu[] = {
        SHARED_BY_FD(PINNED),
        SHARED_BY_FD(DEVICE),
        SHARED(each_side_sees_what_the_other_writes, DEVICE, IPC),
        SHARED(device_memory_exports_as_a_dma_buf, DEVICE, DMA_BUF),
        ON_BOTH_ENGINES(a_kernel_fetches_between_two_imported_buffers),
    };
    return cmocka_run_group_tests(gpu, NULL, NULL);
}
