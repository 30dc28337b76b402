/* The columns of the status table. */
#include "base/common.h"

static const struct {
    const char *name;
    int http;
    const char *message;
} status_table[] = {
#define ROW(name, http, message) {#name, http, message},
    OW_STATUS_TABLE(ROW)
#undef ROW
};

/* A handler can return any integer. */
static size_t get_row_index(ow_status status) {
    return (size_t)status < OW_ARRAY_SIZE(status_table) ? (size_t)status : OW_FAILED;
}

const char *ow_status_name(ow_status status) {
    return status_table[get_row_index(status)].name;
}

int ow_status_http(ow_status status) {
    return status_table[get_row_index(status)].http;
}

const char *ow_status_message(ow_status status) {
    return status_table[get_row_index(status)].message;
}
