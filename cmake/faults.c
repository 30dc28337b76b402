/* Commits the fault that its argument names, for a sanitizer to report. */
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

static volatile int number = INT_MAX;
static char *volatile memory;
static atomic_bool written;

static void *write_number(void *unused) {
    number = 0;
    atomic_store_explicit(&written, 1, memory_order_relaxed);
    return NULL;
}

/* ThreadSanitizer can miss writes that coincide. A relaxed flag parts them and orders nothing. */
static void race(void) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, write_number, NULL))
        return;
    while (!atomic_load_explicit(&written, memory_order_relaxed))
        continue;
    number = 1;
    pthread_join(thread, NULL);
}

int main(int argc, char **argv) {
    const char *fault = argc > 1 ? argv[1] : "";
    if (!strcmp(fault, "race")) {
        race();
    } else if (!strcmp(fault, "dangle")) {
        memory = malloc(1);
        free(memory);
        *memory = 0;
    } else if (!strcmp(fault, "leak")) {
        /* Several, since a stale register may still point to the last. */
        for (int i = 0; i < 8; i++)
            memory = malloc(1);
    } else if (!strcmp(fault, "overflow")) {
        number = number + 1;
    }
    return 0;
}
