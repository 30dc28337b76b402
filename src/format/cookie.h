/* Cookies as browsers send them (RFC 6265bis), which is looser than what servers should set. */
#pragma once

#include "base/memory/arena.h"

/* The cookies of every Cookie header, in order, as copies with a NUL after them. Only `;` separates
 * cookies, even inside quotes, so a malformed cookie cannot affect the others. A cookie with no `=`
 * has an empty name. A value loses one pair of quotes around it, and is not decoded. Returns OW_OK,
 * or OW_NO_MEMORY with no cookies. */
ow_status ow_cookies_parse(ow_arena *arena, ow_entries headers, ow_entries *cookies);
