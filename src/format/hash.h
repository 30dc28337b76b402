/* Hashing for tables whose keys an attacker may choose. */
#pragma once

#include "base/common.h"

/* SipHash-1-3. */
uint64_t ow_hash_keyed(const uint64_t key[2], ow_str text);

/* The same under the process's random key, so that collisions cannot be precomputed. Any thread. */
uint64_t ow_hash(ow_str text);
