/* The `dns.*` settings, which the HTTP client and the drivers share. */
#pragma once

#include "net/address_filter.h"
#include "runtime/component.h"

typedef struct ow_dns_options {
    const char *servers; /* "" for the system's */
    int64_t max_ttl_ms;
    const ow_address_filter *filter; /* NULL allows every address */
} ow_dns_options;

/* For a component's `configure`. The result has no filter, lives as long as `app`, and is never
 * NULL. */
const ow_dns_options *ow_dns_get_options(ow_components *app);
