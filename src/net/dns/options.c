/* The component that owns the `dns.*` settings. It reads them on first use, so the order in which
 * components are configured does not matter. */
#include "net/dns/options.h"

#include "net/dns/resolver.h"

typedef struct {
    ow_component component;
    ow_dns_options options; /* `servers` is NULL until the settings have been read */
} dns_component;

static const ow_dns_options default_options = {.servers = "", .max_ttl_ms = 30000};

static void read_options(ow_config *config, ow_dns_options *options) {
    options->servers =
        ow_config_get_string(config, "dns.servers", default_options.servers,
                             "DNS servers, such as 10.0.0.2,[::1]:5353; empty for the system's");
    if (*options->servers && !ow_dns_is_valid_server_list(options->servers))
        ow_config_add_error(config, "dns.servers",
                            "\"%s\" must be a list such as 10.0.0.2,[::1]:5353", options->servers);
    options->max_ttl_ms = ow_config_get_ms(config, "dns.max_ttl_ms", default_options.max_ttl_ms,
                                           "Maximum time that a DNS result is cached");
}

const ow_dns_options *ow_dns_get_options(ow_components *app) {
    static const ow_component_kind kind = {.section = "dns"};
    dns_component *self = ow_components_add(app, &kind, "options", sizeof *self);
    if (!self)
        return &default_options; /* the allocation failure keeps the application from starting */
    if (!self->options.servers)
        read_options(app->config, &self->options);
    return &self->options;
}
