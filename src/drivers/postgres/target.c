/* A database's URL, as libpq reads it. */
#include "drivers/postgres/target.h"

#include <limits.h>
#include <openssl/x509.h>
#include <stdlib.h>
#include <unistd.h>

enum { MAX_OPTIONS = 128, MAX_HOSTS = 64 };

/* The URL overrides these. The keepalives detect an unreachable host, also in PQcancel. */
static const char *const defaults[][2] = {
    {"fallback_application_name", "outwait"},
    {"keepalives_idle", "30"},
    {"keepalives_interval", "10"},
    {"keepalives_count", "3"},
};

static const char *get_option(const ow_pg_target *target, const char *keyword,
                              const char *fallback) {
    for (const PQconninfoOption *each = target->options; each->keyword; each++)
        if (strcmp(each->keyword, keyword) == 0 && each->val && *each->val)
            return each->val;
    return fallback;
}

static size_t count_items(const char *list) {
    size_t count = *list != '\0';
    for (; *list; list++)
        count += *list == ',';
    return count;
}

static bool is_local_host(const char *name) {
    ow_ip ip;
    if (ow_ip_parse(ow_str_of(name), &ip))
        return IN6_IS_ADDR_LOOPBACK(&ip) ||
               (IN6_IS_ADDR_V4MAPPED(&ip) && ip.s6_addr[12] == IN_LOOPBACKNET);
    return name[0] == '/' || ow_str_equal_nocase(ow_str_of(name), OW_STR("localhost"));
}

static const char *read_host(ow_pg_target *target, ow_arena *arena, ow_str name, ow_str address,
                             ow_str port) {
    ow_pg_host *details = &target->details[target->host_count];
    ow_connection_pool_host *host = &target->hosts[target->host_count++];
    *details = (ow_pg_host){ow_arena_copy(arena, name),
                            ow_arena_copy(arena, port.len ? port : OW_STR("5432"))};
    host->name = address.len ? ow_arena_copy(arena, address) : details->name;
    if (!details->name || !details->port || !host->name)
        return ow_status_message(OW_NO_MEMORY);
    if (!*host->name)
        return "must name each host, or a socket's directory as in ?host=/run/postgresql";
    int64_t number = 0;
    if (!ow_str_to_int_in_range(ow_str_of(details->port), 1, UINT16_MAX, &number))
        return "must have a port from 1 to 65535";
    host->port = (uint16_t)number;
    details->is_local = is_local_host(host->name) && (!name.len || is_local_host(details->name));
    return NULL;
}

/* libpq is given one host at a time, so its two passes over them are made here. */
static void prefer_standbys(ow_pg_target *target) {
    size_t count = target->host_count;
    for (size_t i = 0; i < count; i++) {
        target->hosts[count + i] = target->hosts[i];
        target->details[count + i] = target->details[i];
        target->details[i].session_attributes = "standby";
        target->details[count + i].session_attributes = "any";
    }
    target->host_count *= 2;
}

static const char *read_hosts(ow_pg_target *target, ow_arena *arena) {
    ow_str names = ow_str_of(get_option(target, "host", "")),
           addresses = ow_str_of(get_option(target, "hostaddr", ""));
    ow_str ports = ow_str_of(get_option(target, "port", ""));
    size_t count = OW_MAX(OW_MAX(count_items(names.data), count_items(addresses.data)), 1);
    size_t port_count = count_items(ports.data);
    if (count > MAX_HOSTS)
        return "must name at most 64 hosts";
    if (port_count > 1 && port_count != count)
        return "must have one port, or one for each host";
    target->hosts = ow_arena_alloc(arena, 2 * count * sizeof *target->hosts);
    target->details = ow_arena_alloc(arena, 2 * count * sizeof *target->details);
    if (!target->hosts || !target->details)
        return ow_status_message(OW_NO_MEMORY);
    const char *error = NULL;
    for (size_t i = 0; !error && i < count; i++)
        error = read_host(target, arena, ow_str_cut(&names, ','), ow_str_cut(&addresses, ','),
                          port_count > 1 ? ow_str_cut(&ports, ',') : ports);
    if (!error && strcmp(get_option(target, "target_session_attrs", ""), "prefer-standby") == 0)
        prefer_standbys(target);
    return error;
}

const char *ow_pg_target_read(ow_pg_target *target, const char *url, ow_arena *arena) {
    /* libpq's own message may quote the password. */
    target->options = PQconninfoParse(url, NULL);
    if (!target->options)
        return "must be postgresql://user:password@host:port/database?option=value, with options "
               "that libpq knows";
    target->has_sslmode = get_option(target, "sslmode", getenv("PGSSLMODE")) != NULL;
    int64_t seconds = 0; /* libpq leaves this option to whoever calls PQconnectPoll */
    if (!ow_str_to_int(ow_str_of(get_option(target, "connect_timeout", "10")), &seconds) ||
        seconds > INT32_MAX)
        return "must give connect_timeout in whole seconds";
    target->connect_ms = seconds > 0 ? seconds * 1000 : OW_NO_TIMEOUT;
    return read_hosts(target, arena);
}

void ow_pg_target_free(ow_pg_target *target) {
    PQconninfoFree(target->options);
}

typedef struct option_list {
    const char *keywords[MAX_OPTIONS + 1], *values[MAX_OPTIONS + 1];
    size_t count;
} option_list;

/* If a keyword is repeated, libpq uses the last value. It skips an empty value. */
static void set_option(option_list *list, const char *keyword, const char *value) {
    if (!value || list->count == MAX_OPTIONS)
        return;
    list->keywords[list->count] = keyword;
    list->values[list->count++] = value;
}

/* Whether libpq has CA certificates of its own: it looks in the home directory, and not where the
 * system keeps them. */
static bool has_root_certificates(void) {
    char path[PATH_MAX];
    const char *home = getenv("HOME");
    (void)snprintf(path, sizeof path, "%s/.postgresql/root.crt", home ? home : "");
    return getenv("PGSSLROOTCERT") || access(path, F_OK) == 0;
}

static void set_default_tls(option_list *list) {
    const char *file = getenv(X509_get_default_cert_file_env());
    set_option(list, "sslmode", "verify-full");
    if (!has_root_certificates())
        set_option(list, "sslrootcert", file ? file : X509_get_default_cert_file());
}

PGconn *ow_pg_target_connect(const ow_pg_target *target, size_t host_index,
                             const ow_address *address) {
    const ow_pg_host *host = &target->details[host_index];
    option_list list = {0};
    for (size_t i = 0; i < OW_ARRAY_SIZE(defaults); i++)
        set_option(&list, defaults[i][0], defaults[i][1]);
    if (ow_pg_target_has_default_tls(target, host_index))
        set_default_tls(&list);
    for (const PQconninfoOption *each = target->options; each->keyword; each++)
        if (!ow_cstr_starts_with(each->keyword, "host"))
            set_option(&list, each->keyword, each->val);

    char numeric[INET6_ADDRSTRLEN];
    ow_address_write_host(address, numeric);
    set_option(&list, "host",
               *host->name ? host->name : numeric); /* the certificate must name it */
    set_option(&list, "hostaddr", numeric);
    set_option(&list, "port", host->port);
    set_option(&list, "target_session_attrs", host->session_attributes);
    set_option(&list, "client_encoding", "UTF8");
    set_option(&list, "gssencmode", "disable"); /* Kerberos blocks on the network */
    return PQconnectStartParams(list.keywords, list.values, 0);
}
