/* Pseudorandom numbers that are the same on every machine for a given seed. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* A number below `bound`. `*state` starts as the seed, which may be anything. */
static inline size_t random_next(uint64_t *state, size_t bound) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    uint64_t mixed = (*state ^ *state >> 32) * 6364136223846793005U;
    return (size_t)(mixed >> 32) % bound;
}
