/* Socket activation and notification, through libsystemd. */
#include "supervisor/systemd.h"

#include "async/loop.h"
#include "net/io.h"

#include <inttypes.h>
#include <stdlib.h>
#include <systemd/sd-daemon.h>

enum { HEARTBEATS_PER_PERIOD = 4 }; /* so that replacing a worker does not use up the period */

/* systemd names a socket after its unit, unless FileDescriptorName= says otherwise. */
static const char *get_socket_name(const char *fd_name) {
    const char *dot = strrchr(fd_name, '.');
    bool unnamed = !strcmp(fd_name, "unknown") || (dot && !strcmp(dot, ".socket"));
    return unnamed ? OW_SERVER_SOCKET : fd_name;
}

/* Returns an error message, or NULL. */
static const char *adopt_socket(ow_sockets *set, const char *name, int fd) {
    if (sd_is_socket_inet(fd, AF_UNSPEC, SOCK_STREAM, 1, 0) <= 0)
        return "not a listening TCP socket: use ListenStream= with a port, and Accept=no";
    if (ow_sockets_find(set, name))
        return "two sockets have this name: give each its own FileDescriptorName=";
    ow_socket *added = ow_sockets_add(set, name, fd);
    if (!added)
        return "at most 8 sockets are supported, with names of up to 31 bytes";
    added->activated = true;
    return NULL;
}

bool ow_systemd_adopt_sockets(ow_sockets *set) {
    char **names = NULL;
    int count = sd_listen_fds_with_names(true, &names);
    bool usable = count >= 0;
    if (!usable)
        ow_log_error("cannot use systemd's sockets",
                     ow_field("error", ow_errno_get_message(-count)));
    for (int i = 0; i < count; i++) {
        const char *error = adopt_socket(set, get_socket_name(names[i]), SD_LISTEN_FDS_START + i);
        if (error)
            ow_log_error("cannot use systemd's sockets", ow_field("name", names[i]),
                         ow_field("error", error));
        usable &= !error;
        free(names[i]);
    }
    free(names);
    return usable;
}

int64_t ow_systemd_get_watchdog_interval_ms(void) {
    uint64_t period_us = 0;
    if (sd_watchdog_enabled(false, &period_us) <= 0)
        return 0;
    return (int64_t)OW_MAX(period_us / 1000 / HEARTBEATS_PER_PERIOD, 1);
}

void ow_systemd_notify_watchdog(void) {
    (void)sd_notify(false, "WATCHDOG=1");
}

void ow_systemd_notify_ready(const char *status) {
    (void)sd_notifyf(false, "READY=1\nSTATUS=%s", status);
}

void ow_systemd_notify_status(const char *status) {
    (void)sd_notifyf(false, "STATUS=%s", status);
}

void ow_systemd_notify_reloading(void) {
    (void)sd_notifyf(false, "RELOADING=1\nMONOTONIC_USEC=%" PRId64 "\nSTATUS=Reloading",
                     ow_clock_read() / 1000);
}

void ow_systemd_notify_stopping(void) {
    (void)sd_notify(false, "STOPPING=1\nSTATUS=Stopping");
}

bool ow_systemd_owns_variable(const char *entry) {
    static const char *const names[] = {"NOTIFY_SOCKET=", "WATCHDOG_USEC=", "WATCHDOG_PID=",
                                        "LISTEN_FDS=",    "LISTEN_PID=",    "LISTEN_FDNAMES="};
    for (size_t i = 0; i < OW_ARRAY_SIZE(names); i++)
        if (ow_cstr_starts_with(entry, names[i]))
            return true;
    return false;
}
