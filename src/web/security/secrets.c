/* Reading a list of secrets. */
#include "web/security/secrets.h"

#include <outwait/scope.h>
#include <string.h>

static const char separators[] = ", \t\r\n";

ow_secrets ow_secrets_read(ow_config *config, const char *name, size_t min_length,
                           const char *help) {
    const char *text = ow_config_get_required(config, name, help);
    ow_str *items = ow_alloc(strlen(text) / 2 + 1, sizeof *items);
    size_t count = 0;
    bool too_short = false;
    while (items && *(text += strspn(text, separators))) {
        ow_str secret = items[count++] = (ow_str){text, strcspn(text, separators)};
        too_short |= secret.len < min_length;
        text += secret.len;
    }
    if (!count || too_short)
        ow_config_add_error(config, name,
                            "%s random secrets of at least %zu characters; make one with: "
                            "openssl rand -base64 32",
                            count ? "must hold only" : "is required, and holds", min_length);
    return (ow_secrets){items, count};
}
