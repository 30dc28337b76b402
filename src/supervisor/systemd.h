/* systemd integration for the first process of a service. Without systemd these are no-ops. */
#pragma once

#include "server/socket.h"

/* Adds the sockets of socket activation. Logs the error, and returns false, if one cannot be
 * used. */
bool ow_systemd_adopt_sockets(ow_sockets *set);

/* How often to call ow_systemd_notify_watchdog; 0 for never. */
int64_t ow_systemd_get_watchdog_interval_ms(void);
void ow_systemd_notify_watchdog(void);

/* `status` is the line that `systemctl status` shows. */
void ow_systemd_notify_ready(const char *status);
void ow_systemd_notify_status(const char *status);
void ow_systemd_notify_reloading(void);
void ow_systemd_notify_stopping(void);

/* Whether `entry`, as NAME=VALUE, is meant for this process and not for its children. */
bool ow_systemd_owns_variable(const char *entry);
