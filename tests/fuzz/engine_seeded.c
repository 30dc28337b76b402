/* Runs a target as an ordinary test, under any compiler: on its seeds, and then on mutations of
 * them that are the same every time. Usage: PROGRAM RUNS */
#include "fuzz/fuzz.h"
#include "support/random.h"

#include <signal.h>
#include <stdlib.h>

enum { MAX_INPUT_SIZE = 4096 };

static char text[MAX_INPUT_SIZE];
static size_t length;

static size_t next_random_below(size_t bound) {
    static uint64_t state;
    return random_next(&state, bound);
}

/* Replaces a few bytes, or none, with nothing, one byte, or a slice of a seed. */
static void mutate_input(void) {
    static const char special_bytes[] = "\r\n\t \"%,-/09:;<=\\\0\x7f\x80\xff";
    ow_str added = {&special_bytes[next_random_below(sizeof special_bytes - 1)],
                    next_random_below(2)};
    if (next_random_below(2)) {
        ow_str source_seed = fuzz_seeds[next_random_below(fuzz_seed_count)];
        added = ow_str_skip(source_seed, next_random_below(source_seed.len));
        added.len = 1 + next_random_below(next_random_below(2) ? 1 : added.len);
    }
    size_t offset = next_random_below(length + 1),
           removed = next_random_below(next_random_below(4) ? 2 : 16);
    removed = OW_MIN(removed, length - offset);
    if (length + added.len > MAX_INPUT_SIZE)
        return;
    memmove(text + offset + added.len, text + offset + removed, length - offset - removed);
    memcpy(text + offset, added.data, added.len);
    length = length + added.len - removed;
}

static void print_input(int) {
    fuzz_print_bytes((ow_str){text, length});
}

int main(int argc, char **argv) {
    REQUIRE(argc == 2);
    size_t run_count = strtoul(argv[1], NULL, 10);
    for (size_t run = 0; run < run_count; run++) {
        ow_str seed = fuzz_seeds[run % fuzz_seed_count];
        memcpy(text, seed.data, length = seed.len);
        for (size_t mutation_count = run < fuzz_seed_count ? 0 : 1 + next_random_below(3);
             mutation_count; mutation_count--)
            mutate_input();
        sigaction(SIGABRT, &(struct sigaction){.sa_handler = print_input}, NULL);
        uint8_t *exact = memcpy(malloc(length), text, length);
        LLVMFuzzerTestOneInput(exact, length);
        free(exact);
    }
    return 0;
}
