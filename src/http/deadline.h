/* The header that propagates a deadline to the next service, as the milliseconds remaining. A
 * duration needs no agreement between clocks. It is rounded up, so the caller times out first. */
#pragma once

#include "async/loop.h"
#include "http/message.h"

#define OW_DEADLINE_HEADER OW_STR("Outwait-Timeout")

/* The header's value, within `digits`; empty for OW_NEVER. */
static inline ow_str ow_deadline_write(char digits[OW_DECIMAL_SIZE], ow_time deadline) {
    if (deadline == OW_NEVER)
        return OW_STR("");
    ow_time remaining = deadline - ow_clock_now();
    return ow_decimal_write(digits, (uint64_t)(OW_MAX(remaining, 1) + OW_MS - 1) / OW_MS);
}

/* `deadline`, or the deadline in the request's header if that is earlier. A value that is not a
 * number of milliseconds is ignored. */
static inline ow_time ow_deadline_clamp(const ow_message *request, ow_time arrived_at,
                                        ow_time deadline) {
    for (size_t i = 0; i < request->headers.count; i++) {
        const ow_entry *header = &request->headers.items[i];
        int64_t ms = 0;
        if (ow_str_equal_nocase(header->name, OW_DEADLINE_HEADER) &&
            ow_str_to_int(header->value, &ms) && ms >= 0)
            deadline = OW_MIN(deadline, ow_time_after(arrived_at, ms));
    }
    return deadline;
}
