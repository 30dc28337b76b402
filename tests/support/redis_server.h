/* A real redis-server on loopback, which persists nothing and is killed when the test exits. */
#pragma once

#include "support/app_check.h"

#include <arpa/inet.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static struct {
    pid_t pid;
    int port;
    char directory[32], url[64];
} redis = {.directory = "/tmp/outwait-redis-XXXXXX"};

static inline struct sockaddr_in make_loopback_address(int port) {
    return (struct sockaddr_in){AF_INET, htons((uint16_t)port), {htonl(INADDR_LOOPBACK)}, {0}};
}

/* Returns a socket that is bound to a free loopback port, and stores the port in `port`. */
static inline int bind_free_port(int *port) {
    struct sockaddr_in address = make_loopback_address(0);
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    CHECK(bind(fd, (struct sockaddr *)&address, sizeof address) == 0);
    CHECK(getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address}) == 0);
    *port = ntohs(address.sin_port);
    return fd;
}

static inline bool redis_is_listening(void) {
    struct sockaddr_in address = make_loopback_address(redis.port);
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    bool connected = connect(fd, (struct sockaddr *)&address, sizeof address) == 0;
    close(fd);
    return connected;
}

static inline bool redis_start(void) {
    char port[8];
    (void)snprintf(port, sizeof port, "%d", redis.port);
    redis.pid = vfork(); /* NOLINT: a sanitizer's fork is not safe on a task's stack */
    if (redis.pid == 0) {
        execlp("setpriv", "setpriv", "--pdeathsig", "KILL", "redis-server", "--bind", "127.0.0.1",
               "--port", port, "--save", "", "--dir", redis.directory, "--logfile", "/dev/null",
               NULL);
        _exit(1);
    }
    while (redis.pid > 0 && waitpid(redis.pid, NULL, WNOHANG) == 0) {
        if (redis_is_listening())
            return true;
        usleep(5000);
    }
    return false;
}

static inline void redis_kill(void) {
    if (redis.pid > 0 && kill(redis.pid, SIGKILL) == 0)
        waitpid(redis.pid, NULL, 0);
    redis.pid = 0;
}

/* Returns once SIGSTOP has suspended the server. */
static inline void redis_suspend(void) {
    kill(redis.pid, SIGSTOP);
    waitpid(redis.pid, NULL, WUNTRACED);
}

static inline int redis_set_up(void **) {
    if (!mkdtemp(redis.directory))
        return 1;
    for (int attempt = 0; attempt < 5; attempt++) { /* another test may take the port first */
        close(bind_free_port(&redis.port));
        (void)snprintf(redis.url, sizeof redis.url, "redis://127.0.0.1:%d", redis.port);
        if (redis_start())
            return 0;
    }
    print_error("redis-server did not start: is it installed?\n");
    return 1;
}

static inline int redis_tear_down(void **) {
    redis_kill();
    return rmdir(redis.directory);
}
