/* A connection that is reset between two writes of one message, as when a peer dies just then. */
#include <errno.h>
#include <stdatomic.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "rig.h"

enum {
    LONG_WRITE = 4096,
    NONE = -1,
    NEXT = -2,
};

/* The socket whose writes fail. NEXT is whichever has the next long write, which is cut short. */
static atomic_int doomed = NONE;

/* These two take the place of the C library's, for UCX too. */
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
__attribute__((visibility("default"))) ssize_t sendmsg(int fd, const struct msghdr *message,
                                                       int flags)
{
    if (fd == doomed) {
        errno = ECONNRESET;
        return -1;
    }
    size_t bytes = 0;
    for (size_t i = 0; i < message->msg_iovlen; i++)
        bytes += message->msg_iov[i].iov_len;
    struct msghdr sent = *message;
    struct iovec start = {message->msg_iov->iov_base, 1};
    if (bytes > LONG_WRITE && atomic_compare_exchange_strong(&doomed, &(int){NEXT}, fd)) {
        sent.msg_iov = &start;
        sent.msg_iovlen = 1;
    }
    return syscall(SYS_sendmsg, fd, &sent, flags);
}

__attribute__((visibility("default"))) ssize_t send(int fd, const void *bytes, size_t count,
                                                    int flags)
{
    struct iovec all = {(void *)bytes, count};
    return sendmsg(fd, &(struct msghdr){.msg_iov = &all, .msg_iovlen = 1}, flags);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

static void a_reset_within_a_message_fails_only_its_transfer(void **state)
{
    (void)state;
    static uint8_t here[OWNER_BYTES];
    xcopy_context *owner = open_with(""), *peer = open_with("");
    owned o = own(owner, xcopy_buffer_params(.bytes = OWNER_BYTES), XCOPY_PUBLISH_WRITABLE);
    for (int way = 0; way < 4; way++) {
        const bool packed = way & 1, reads = way & 2;
        for (int reset = 1; reset >= 0; reset--) {
            xcopy_attachment *attachment = attach(peer, &o.token, XCOPY_ATTACH_NETWORK);
            uint8_t *there = address_of(attachment);
            doomed = reset ? NEXT : NONE;
            const xcopy_status status = (packed ? copy_stripes : test_copy)(
                peer, reads ? here : there, reads ? there : here, OWNER_BYTES, NULL);
            doomed = NONE;
            assert_int_equal(status, reset ? XCOPY_ERR_PEER : XCOPY_OK);
            xcopy_detach(attachment);
        }
    }
    disown(&o);
    xcopy_close(peer);
    xcopy_close(owner);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_reset_within_a_message_fails_only_its_transfer)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
