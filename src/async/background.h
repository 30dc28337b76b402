/* Background jobs, which run under the loop's root scope. */
#pragma once

/* Cancels this loop's daemon jobs: those started with `until_stop`. */
void ow_background_cancel_daemons(void);
