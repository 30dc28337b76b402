/* The headers in which proxies name their clients: Forwarded (RFC 7239) and X-Forwarded-*.
 *
 * Each proxy adds to the right of what it was sent, which may be anything. So they are read from
 * the right, and nothing further left, such as an open quote, can change what is found. */
#pragma once

#include "http/message.h"
#include "net/address.h"

/* The elements of every header of one name. `rest` starts empty. */
typedef struct ow_forwarded_iterator {
    ow_entries headers;
    ow_str name, rest;
} ow_forwarded_iterator;

/* Takes the last element that is not empty. False if none is left. */
bool ow_forwarded_take_last(ow_forwarded_iterator *iterator, ow_str *element);

/* A parameter of an element of Forwarded, without its quotes. Empty if it is missing or repeated.
 */
ow_str ow_forwarded_get_parameter(ow_str element, ow_str name);

/* Reads 192.0.2.1, 2001:db8::1 or [2001:db8::1], and ignores a port. */
bool ow_forwarded_parse_node(ow_str node, ow_ip *ip);
