/* Writes the target's seeds as files for libFuzzer, into the directory in the last argument. */
#include "fuzz/fuzz.h"

#include <stdio.h>

int LLVMFuzzerInitialize(const int *argc, char ***argv);

int LLVMFuzzerInitialize(const int *argc, char ***argv) {
    for (size_t i = 0; i < fuzz_seed_count; i++) {
        char path[4096];
        (void)snprintf(path, sizeof path, "%s/seed-%zu", (*argv)[*argc - 1], i);
        FILE *file = fopen(path, "w");
        if (!file) /* the argument is an input to replay, not a directory */
            break;
        (void)fwrite(fuzz_seeds[i].data, 1, fuzz_seeds[i].len, file);
        (void)fclose(file);
    }
    return 0;
}
