/* A library to preload, which makes an allocation or a system call fail, in a program and in the
 * libraries that it uses. Its control block is in the file that $FAULTS names, which the test has
 * mapped too (see tests/blackbox/faults.py).
 *
 * OpenSSL's allocations, of which a handshake has thousands, are a separate fault kind. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

typedef enum {
    NONE,
    ALLOCATION,
    PERSISTENT_ALLOCATION, /* that allocation, and every later one */
    OPENSSL_ALLOCATION,
    CALL,
    INTERRUPTION, /* a transfer fails with EINTR */
    SHORTFALL,    /* a transfer moves half of the requested bytes */
} fault;

static struct {
    _Atomic int32_t fault;
    _Atomic int32_t countdown; /* 1 fails the next call; below 1, a call has failed */
    uint64_t offset;           /* of the failed call's caller, in `object` */
    char function[32], object[208];
} *control;

typedef struct {
    uintptr_t start, end;
} code_range;

[[gnu::tls_model("initial-exec")]] static thread_local bool injection_suspended;
static code_range program, libcrypto;

static bool contains_address(code_range code, const void *address) {
    return code.start <= (uintptr_t)address && (uintptr_t)address < code.end;
}

static int record_code_range(struct dl_phdr_info *object, size_t, void *) {
    code_range *code = !program.end                               ? &program
                       : strstr(object->dlpi_name, "/libcrypto.") ? &libcrypto
                                                                  : NULL;
    for (size_t i = 0; code && i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        uintptr_t start = object->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
            *code = (code_range){start, start + segment->p_memsz};
    }
    return 0;
}

[[gnu::constructor]] static void map_control_file(void) {
    const char *path = getenv("FAULTS");
    int fd = path ? open(path, O_RDWR) : -1;
    void *shared = mmap(NULL, sizeof *control, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (shared == MAP_FAILED)
        abort();
    close(fd);
    dl_iterate_phdr(record_code_range, NULL);
    control = shared;
}

static bool should_inject(fault kind, const char *function, const void *caller) {
    if (!control || control->fault != (int32_t)kind || injection_suspended)
        return false;
    int32_t remaining = control->countdown--;
    Dl_info caller_info;
    if (remaining == 1 && dladdr(caller, &caller_info)) {
        control->offset = (uintptr_t)caller - (uintptr_t)caller_info.dli_fbase;
        strncpy(control->function, function, sizeof control->function - 1);
        strncpy(control->object, caller_info.dli_fname, sizeof control->object - 1);
    }
    return remaining == 1 || (remaining < 1 && kind == PERSISTENT_ALLOCATION);
}

static bool should_fail_allocation(const char *function, const void *caller) {
    if (contains_address(libcrypto, caller))
        return should_inject(OPENSSL_ALLOCATION, function, caller);
    return should_inject(ALLOCATION, function, caller) ||
           should_inject(PERSISTENT_ALLOCATION, function, caller);
}

static bool should_fail_call(const char *function, const void *caller) {
    return should_inject(CALL, function, caller);
}

/* Every function here takes and returns only integers and pointers, so one type fits them all. */
typedef long any_function(long a, long b, long c, long d, long e, long f);

#define CALLER __builtin_return_address(0)
#define INTERPOSE(name, ...)                                                                       \
    [[gnu::visibility("default")]] any_function interposed_##name __asm__(#name);                  \
    long interposed_##name(long a, long b, long c, long d, long e, long f) {                       \
        static any_function *_Atomic real;                                                         \
        if (!real)                                                                                 \
            real = (any_function *)dlsym(RTLD_NEXT, #name);                                        \
        __VA_ARGS__;                                                                               \
        return real(a, b, c, d, e, f);                                                             \
    }
#define FAIL_IF(condition, error, result)                                                          \
    if (condition)                                                                                 \
    return errno = (error), (result)

#define ALLOCATOR(name) INTERPOSE(name, FAIL_IF(should_fail_allocation(#name, CALLER), ENOMEM, 0))
#define CALL(name, error) INTERPOSE(name, FAIL_IF(should_fail_call(#name, CALLER), error, -1))
#define OPENER(name) INTERPOSE(name, FAIL_IF(should_fail_call(#name, CALLER), EMFILE, 0))

/* `size` is the argument that holds the byte count. */
#define TRANSFER(name, error, size)                                                                \
    INTERPOSE(                                                                                     \
        name, FAIL_IF(should_fail_call(#name, CALLER), error, -1);                                 \
        FAIL_IF(contains_address(program, CALLER) && should_inject(INTERRUPTION, #name, CALLER),   \
                EINTR, -1);                                                                        \
        if (contains_address(program, CALLER) && should_inject(SHORTFALL, #name, CALLER))(size) -= \
        (size) / 2)

ALLOCATOR(malloc)
ALLOCATOR(calloc)
ALLOCATOR(realloc)
ALLOCATOR(aligned_alloc)
ALLOCATOR(strdup)
ALLOCATOR(strndup)

CALL(mmap, ENOMEM)
CALL(mprotect, ENOMEM)
CALL(madvise, ENOMEM)
CALL(getrandom, ENOSYS)
INTERPOSE(pthread_create, FAIL_IF(should_fail_call("pthread_create", CALLER), EAGAIN, EAGAIN))

CALL(epoll_create1, EMFILE)
CALL(eventfd, EMFILE)
INTERPOSE(epoll_ctl,
          FAIL_IF((int)b == EPOLL_CTL_ADD && should_fail_call("epoll_ctl", CALLER), ENOMEM, -1))

CALL(accept4, ENOBUFS)
CALL(socket, EMFILE)
CALL(connect, EADDRNOTAVAIL)
CALL(getsockname, ENOBUFS)
CALL(getsockopt, ENOBUFS)
CALL(setsockopt, ENOBUFS)
CALL(shutdown, ENOTCONN)
CALL(poll, ENOMEM)
CALL(recvfrom, ENOMEM)
CALL(sendmsg, ENOBUFS)
TRANSFER(recv, ECONNRESET, c)
TRANSFER(send, ENOBUFS, c)
TRANSFER(sendfile, EIO, d)

OPENER(fopen)
OPENER(opendir)
CALL(open, EMFILE)
CALL(open64, EMFILE)
CALL(openat, EMFILE)
CALL(memfd_create, EMFILE)
CALL(fcntl, EMFILE)
CALL(stat, EIO)
CALL(fstat, EIO)
CALL(fstatat, EIO)
CALL(fchmod, EIO)
CALL(fsync, EIO)
CALL(fdatasync, EIO)
CALL(renameat, EIO)
CALL(pread64, EIO)
CALL(pwrite64, ENOSPC)
TRANSFER(read, EIO, c)
TRANSFER(pread, EIO, c)
TRANSFER(write, ENOSPC, c)

/* The C library has no function for openat2. */
INTERPOSE(syscall, FAIL_IF(a == SYS_openat2 && should_fail_call("openat2", CALLER), EMFILE, -1))

/* A sanitizer calls this as a thread starts, and aborts if it fails. */
INTERPOSE(pthread_getattr_np, injection_suspended = true; long result = real(a, b, c, d, e, f);
          injection_suspended = false; return result)
