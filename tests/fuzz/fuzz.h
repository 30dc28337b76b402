/* What a fuzz target defines, and what it may use. See docs/development.md. */
#pragma once

#include "base/buf.h"

/* Checks the target's properties on `input`, which no NUL follows. `arena` lasts for the call. */
void fuzz(ow_str input, ow_arena *arena);

/* Defines the inputs from which mutation starts, each of them a SEED. */
#define SEEDS(...)                                                                                 \
    const ow_str fuzz_seeds[] = {__VA_ARGS__};                                                     \
    const size_t fuzz_seed_count = OW_ARRAY_SIZE(fuzz_seeds)
#define SEED(literal) {literal, sizeof(literal) - 1}
extern const ow_str fuzz_seeds[];
extern const size_t fuzz_seed_count;

/* Both abort, which is what makes a fuzzer keep the input. */
#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(#condition, __FILE__, __LINE__))
#define REQUIRE_SAME(a, b) fuzz_compare(a, b, __FILE__, __LINE__)
_Noreturn void fuzz_fail(const char *condition, const char *file, int line);
void fuzz_compare(ow_str a, ow_str b, const char *file, int line);

/* A number below `bound`, which depends only on the input, so that the input replays a failure. */
size_t fuzz_random_below(size_t bound);

/* Takes all of `*rest`, or if `split` a random prefix. The chunk has its own allocation, valid
 * until the next call, so that a sanitizer detects a read past it or a pointer kept into it. */
ow_str fuzz_take_chunk(ow_str *rest, bool split);

/* Appends `entries` to `transcript` in an unambiguous encoding. */
void fuzz_append_entries(ow_buf *transcript, ow_entries entries);

void fuzz_require_valid_headers(ow_entries headers);

static inline bool fuzz_contains(ow_str text, const char *part) {
    return text.len && memmem(text.data, text.len, part, strlen(part));
}

/* Writes `bytes` to stderr as a C string, ready to be a SEED. */
void fuzz_print_bytes(ow_str bytes);

/* libFuzzer's entry point. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
