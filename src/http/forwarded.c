/* Reading proxies' headers from the right. */
#include "http/forwarded.h"

/* Takes what follows the last `separator` outside quotes, or else all of `*rest`. */
static ow_str cut_last(ow_str *rest, char separator) {
    size_t start = rest->len;
    for (bool quoted = false; start && (quoted || rest->data[start - 1] != separator); start--) {
        /* An opening quote follows `=`, so within quotes a backslash before one escapes it. */
        bool escaped = quoted && start > 1 && rest->data[start - 2] == '\\';
        if (rest->data[start - 1] == '"' && !escaped)
            quoted = !quoted;
    }
    ow_str last = ow_str_skip(*rest, start);
    rest->len = start ? start - 1 : 0;
    return ow_str_trim(last);
}

bool ow_forwarded_take_last(ow_forwarded_iterator *iterator, ow_str *element) {
    while (iterator->rest.len || iterator->headers.count) {
        if (!iterator->rest.len) {
            const ow_entry *header = &iterator->headers.items[--iterator->headers.count];
            if (ow_str_equal_nocase(header->name, iterator->name))
                iterator->rest = header->value;
        } else if ((*element = cut_last(&iterator->rest, ',')).len) {
            return true;
        }
    }
    return false;
}

ow_str ow_forwarded_get_parameter(ow_str element, ow_str name) {
    ow_str found = OW_STR("");
    for (bool seen = false; element.len;) {
        ow_str value = cut_last(&element, ';');
        if (!ow_str_equal_nocase(ow_str_cut(&value, '='), name))
            continue;
        if (seen || !value.data)
            return OW_STR("");
        seen = true;
        found = ow_str_unquote(value);
    }
    return found;
}

bool ow_forwarded_parse_node(ow_str node, ow_ip *ip) {
    if (node.len && node.data[0] == '[') {
        ow_str address = ow_str_skip(ow_str_cut(&node, ']'), 1);
        return node.data && (!node.len || node.data[0] == ':') && ow_ip_parse(address, ip);
    }
    return ow_ip_parse(node, ip) || ow_ip_parse(ow_str_cut(&node, ':'), ip);
}
