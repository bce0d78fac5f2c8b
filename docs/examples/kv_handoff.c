/*
 * Two processes hand KV blocks over on the GPU.
 *
 * The prefill process fills a paged cache, and sends the decode process a file descriptor for it
 * with the list of a request's blocks. The decode process maps that cache and copies the blocks, in
 * every layer, into its own. It does so after the first has exited: the descriptor keeps the
 * memory.
 */
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "example.h"

enum {
    LAYERS = 16,
    BLOCKS = 128,
    BLOCK_WORDS = 8192,
    REQUEST_BLOCKS = 24,
    CACHE_WORDS = LAYERS * BLOCKS * BLOCK_WORDS,
};
#define CACHE_BYTES (CACHE_WORDS * sizeof(uint32_t))

typedef struct handoff {
    xcopy_share cache;
    int32_t blocks[REQUEST_BLOCKS];
} handoff;

static void need(bool done, const char *failure)
{
    if (!done) {
        fprintf(stderr, "kv_handoff: %s\n", failure);
        exit(EXIT_FAILURE);
    }
}

/* Sends or receives a handoff. The descriptor gets a number of its own on the other side. */
static void exchange(int socket, handoff *note, bool send)
{
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof(int))];
    } control = {.bytes = {0}};
    struct msghdr message = {.msg_iov = &(struct iovec){note, sizeof *note},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    if (send) {
        control.header = (struct cmsghdr){CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
        memcpy(CMSG_DATA(&control.header), &note->cache.fd, sizeof(int));
        need(sendmsg(socket, &message, 0) == sizeof *note, "the handoff was not sent");
    } else {
        need(recvmsg(socket, &message, MSG_WAITALL) == sizeof *note && CMSG_FIRSTHDR(&message),
             "no handoff arrived");
        memcpy(&note->cache.fd, CMSG_DATA(&control.header), sizeof(int));
    }
}

static xcopy_buffer *cache_create(xcopy_context *ctx, xcopy_kind kind, uint64_t flags)
{
    xcopy_buffer *cache;
    check(xcopy_buffer_create(
        ctx, xcopy_buffer_params(.bytes = CACHE_BYTES, .kind = kind, .flags = flags), &cache));
    return cache;
}

static xcopy_buffer_array blocks_of(const xcopy_buffer *cache)
{
    return (xcopy_buffer_array){.buffer = cache,
                                .element_size = BLOCK_WORDS * sizeof(uint32_t),
                                .count = BLOCKS,
                                .layer_count = LAYERS};
}

/* Copies `count` blocks in every layer to the start of `dst`: those listed, or the first ones. */
static void copy_blocks(xcopy_context *ctx, const xcopy_buffer *dst, const xcopy_buffer *src,
                        const int32_t *blocks, uint64_t count)
{
    check(xcopy_dma(ctx,
                    xcopy_dma_params(.src = blocks_of(src), .dst = blocks_of(dst), .count = count,
                                     .src_index = {blocks}),
                    NULL));
}

/* Each word of the cache holds its own position, in place of keys and values. */
static void prefill(xcopy_context *ctx, int socket)
{
    xcopy_buffer *cache = cache_create(ctx, XCOPY_KIND_DEVICE, XCOPY_BUFFER_SHAREABLE);
    xcopy_buffer *host = cache_create(ctx, XCOPY_KIND_PINNED, 0);
    uint32_t *words = xcopy_buffer_ptr(host);
    for (uint32_t i = 0; i < CACHE_WORDS; i++)
        words[i] = i;
    copy_blocks(ctx, cache, host, NULL, BLOCKS);

    handoff note = {0};
    for (int32_t i = 0; i < REQUEST_BLOCKS; i++)
        note.blocks[i] = (i * 37 + 5) % BLOCKS;
    check(xcopy_buffer_export(cache, XCOPY_SHARE_FD, &note.cache));
    exchange(socket, &note, true);
    close(note.cache.fd);
    check(xcopy_buffer_release(host, NULL));
    check(xcopy_buffer_release(cache, NULL));
}

static void decode(xcopy_context *ctx, int socket)
{
    handoff note;
    int status;
    exchange(socket, &note, false);
    need(wait(&status) > 0 && status == 0, "the prefill process failed");

    xcopy_buffer *theirs, *ours = cache_create(ctx, XCOPY_KIND_DEVICE, 0);
    check(xcopy_buffer_import(ctx, &note.cache, &theirs));
    close(note.cache.fd);
    copy_blocks(ctx, ours, theirs, note.blocks, REQUEST_BLOCKS);

    xcopy_buffer *host = cache_create(ctx, XCOPY_KIND_PINNED, 0);
    copy_blocks(ctx, host, ours, NULL, REQUEST_BLOCKS);
    const uint32_t *words = xcopy_buffer_ptr(host);
    for (uint32_t first = 0; first < LAYERS * BLOCKS; first += BLOCKS)
        for (uint32_t i = 0; i < REQUEST_BLOCKS * BLOCK_WORDS; i++)
            need(words[first * BLOCK_WORDS + i] ==
                     (first + note.blocks[i / BLOCK_WORDS]) * BLOCK_WORDS + i % BLOCK_WORDS,
                 "a block is wrong");
    printf("ok: all %d blocks in each of %d layers match the other process's cache\n",
           REQUEST_BLOCKS, LAYERS);
    check(xcopy_buffer_release(host, NULL));
    check(xcopy_buffer_release(ours, NULL));
    check(xcopy_buffer_release(theirs, NULL));
}

int main(void)
{
    /* Opening xcopy does not start CUDA, so both sides of a fork can use the GPU. */
    xcopy_context *ctx;
    check(xcopy_open(NULL, &ctx));
    int sockets[2];
    need(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) == 0, "cannot make a socket pair");
    const pid_t child = fork();
    need(child >= 0, "cannot fork");
    close(sockets[child != 0]);
    (child ? decode : prefill)(ctx, sockets[child == 0]);
    xcopy_close(ctx);
    return EXIT_SUCCESS;
}
