/* A message is one packet: the raw struct, with its descriptors attached in a fixed order. */
#include "supervisor/control_message.h"

#include <errno.h>
#include <unistd.h>

enum {
    /* A supervisor outlives upgrades, so this must change with the layout or meaning of a
     * message. */
    PROTOCOL_VERSION = 1,
    MAX_FDS = OW_MAX_SOCKETS + 2,
};

typedef union {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(MAX_FDS * sizeof(int))];
} ancillary_data;

static size_t list_descriptors(ow_worker_image *image, int *fd_slots[MAX_FDS]) {
    size_t count = 0;
    if (image->executable_fd >= 0)
        fd_slots[count++] = &image->executable_fd;
    if (image->config_fd >= 0)
        fd_slots[count++] = &image->config_fd;
    for (uint32_t i = 0; i < image->sockets.count; i++)
        fd_slots[count++] = &image->sockets.items[i].fd;
    return count;
}

bool ow_control_send_message(int channel, ow_control_message message) {
    message.version = PROTOCOL_VERSION;
    int *fd_slots[MAX_FDS];
    size_t count = list_descriptors(&message.image, fd_slots);
    ancillary_data ancillary = {.bytes = {0}};
    ancillary.header.cmsg_len = CMSG_LEN(count * sizeof(int));
    ancillary.header.cmsg_level = SOL_SOCKET;
    ancillary.header.cmsg_type = SCM_RIGHTS;
    for (size_t i = 0; i < count; i++)
        memcpy(ancillary.bytes + CMSG_LEN(i * sizeof(int)), fd_slots[i], sizeof(int));
    struct msghdr packet = {.msg_iov = &(struct iovec){&message, sizeof message},
                            .msg_iovlen = 1,
                            .msg_control = &ancillary,
                            .msg_controllen = count ? CMSG_SPACE(count * sizeof(int)) : 0};
    return sendmsg(channel, &packet, MSG_DONTWAIT | MSG_NOSIGNAL) == sizeof message;
}

bool ow_control_send_command(int channel, ow_control_message_type type) {
    return ow_control_send_message(
        channel, (ow_control_message){.type = type, .image = OW_EMPTY_WORKER_IMAGE});
}

static bool assign_descriptors(ow_worker_image *image, const int *fds, size_t count) {
    int *fd_slots[MAX_FDS];
    if (image->sockets.count > OW_MAX_SOCKETS || list_descriptors(image, fd_slots) != count)
        return false;
    for (size_t i = 0; i < count; i++)
        *fd_slots[i] = fds[i];
    for (uint32_t i = 0; i < image->sockets.count; i++)
        image->sockets.items[i].claimed = false;
    return true;
}

ow_control_receive_result ow_control_receive_message(int channel, ow_control_message *message) {
    ancillary_data ancillary = {.header.cmsg_len = CMSG_LEN(0)};
    struct msghdr packet = {.msg_iov = &(struct iovec){message, sizeof *message},
                            .msg_iovlen = 1,
                            .msg_control = &ancillary,
                            .msg_controllen = sizeof ancillary};
    ssize_t size = recvmsg(channel, &packet, MSG_DONTWAIT | MSG_CMSG_CLOEXEC | MSG_TRUNC);
    if (size < 0)
        return errno == EAGAIN ? OW_CONTROL_WOULD_BLOCK : OW_CONTROL_CLOSED;

    int fds[MAX_FDS];
    size_t count = (ancillary.header.cmsg_len - CMSG_LEN(0)) / sizeof(int);
    memcpy(fds, ancillary.bytes + CMSG_LEN(0), count * sizeof(int));
    if (size == sizeof *message && message->version == PROTOCOL_VERSION &&
        assign_descriptors(&message->image, fds, count))
        return OW_CONTROL_RECEIVED;
    for (size_t i = 0; i < count; i++)
        close(fds[i]);
    return OW_CONTROL_CLOSED;
}
