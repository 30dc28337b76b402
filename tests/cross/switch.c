/* The context switch and the stack guard, with no other library, so that this also runs on another
 * architecture under an emulator. */
#include "async/context.h"
#include "async/stack.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ITERATIONS = 1000 };

static ow_context outer, inner;
static int passed_count, failed_count;

static void check_condition(bool condition, const char *description) {
    printf("%s: %s\n", condition ? "ok" : "FAILED", description);
    *(condition ? &passed_count : &failed_count) += 1;
}

/* Keeps more integers and doubles alive across `yield` than there are registers to preserve. */
[[gnu::noinline]] static double exercise_registers(uint64_t seed, void (*yield)(void)) {
    uint64_t a = seed, b = a * 3, c = b * 5, d = c * 7, e = d * 9, f = e * 11, g = f * 13;
    uint64_t h = g * 15, i = h * 17, j = i * 19, k = j * 21;
    double p = (double)seed, q = p / 3, r = q / 5, s = r / 7, t = s / 9, u = t / 2, v = u / 4;
    double w = v / 6, x = w / 8;
    for (int iteration = 0; iteration < ITERATIONS; iteration++) {
        yield();
        a += k, b ^= a, c += b, d ^= c, e += d, f ^= e, g += f, h ^= g, i += h, j ^= i, k += j;
        p += x / 2, q -= p / 3, r += q / 5, s -= r / 7, t += s / 2, u -= t / 3, v += u / 5;
        w -= v / 7, x = w / 1e6 + (double)(k % 7);
    }
    return (double)((a ^ b ^ c ^ d ^ e ^ f ^ g ^ h ^ i ^ j ^ k) % 1000003) + p + q + r + s + t + u +
           v + w + x;
}

static void skip_switch(void) {}

static void switch_to_inner(void) {
    ow_context_switch(&outer, &inner, false);
}

static void switch_to_outer(void) {
    ow_context_switch(&inner, &outer, false);
}

static bool frame_aligned;

static void run_inner_context(void *result) {
    ow_context_finish_switch(&inner, &outer);
    frame_aligned = (uintptr_t)__builtin_frame_address(0) % 16 == 0;
    *(double *)result = exercise_registers(2, switch_to_outer);
    ow_context_switch(&inner, &outer, true);
}

static void check_switch(char *stack) {
    static double inner_result;
    ow_context_init(&inner, stack, stack + OW_STACK_SIZE - 8, run_inner_context, &inner_result);
    double outer_result = exercise_registers(1, switch_to_inner);
    switch_to_inner();
    ow_context_destroy(&inner);
    check_condition(outer_result == exercise_registers(1, skip_switch),
                    "the caller's registers survive a switch");
    check_condition(inner_result == exercise_registers(2, skip_switch),
                    "the task's registers survive a switch");
    check_condition(frame_aligned, "a task starts on an aligned stack");
}

static bool does_write_fault(volatile char *address) {
    (void)fflush(stdout);
    pid_t child = fork();
    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        (void)signal(SIGSEGV, SIG_DFL);
        close(STDERR_FILENO);
        *address = 1;
        _exit(0);
    }
    int status = 0;
    return waitpid(child, &status, 0) == child && WIFSIGNALED(status) &&
           WTERMSIG(status) == SIGSEGV;
}

int main(void) {
    char *stack = ow_stack_new();
    if (!stack)
        return EXIT_FAILURE;
    check_condition(!does_write_fault(stack), "the stack's last byte is usable");
    check_condition(does_write_fault(stack - 1), "the guard starts just below the stack");
    check_condition(does_write_fault(stack - OW_STACK_GUARD_SIZE), "the guard has its full width");
    check_switch(stack);
    ow_stack_free(stack);
    printf("%d passed, %d failed\n", passed_count, failed_count);
    return failed_count ? EXIT_FAILURE : EXIT_SUCCESS;
}
