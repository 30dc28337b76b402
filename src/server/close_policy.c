/* The lingering close and the write timeout. */
#include "server/close_policy.h"

#include "base/common.h"

#include <netinet/in.h>
#include <netinet/tcp.h>

enum { MAX_LINGER_MS = 30000 };

bool ow_linger_extend(ow_linger *linger) {
    bool received_input = linger->received_input;
    linger->received_input = false;
    return received_input && ++linger->interval_count < MAX_LINGER_MS / OW_LINGER_INTERVAL_MS;
}

int64_t ow_socket_get_write_time_left_ms(int fd, int64_t timeout_ms) {
    struct tcp_info info;
    if (getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}) != 0)
        return 0;
    /* Data may be retransmitted to a dead peer, and a peer with a zero window still acknowledges
     * probes, so neither time alone shows progress. */
    return timeout_ms - OW_MAX(info.tcpi_last_data_sent, info.tcpi_last_ack_recv);
}

void ow_socket_set_reset_on_close(int fd, bool reset) {
    (void)setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = reset},
                     sizeof(struct linger));
}
