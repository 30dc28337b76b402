/* Gives each test an empty working directory and environment, and captures the output. */
#pragma once

#include "base/check.h"
#include "base/config/config.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

static ow_config *config;
static char stdout_text[16384], stderr_text[16384];

static inline int set_up(void **) {
    char directory[] = "/tmp/outwait-config-XXXXXX";
    return !mkdtemp(directory) || chdir(directory) || clearenv();
}

static inline int tear_down(void **) {
    ow_config_free(config);
    config = NULL;
    unlink("outwait.ini");
    unlink("other.ini");
    char directory[256];
    return !getcwd(directory, sizeof directory) || chdir("/") || rmdir(directory);
}

static inline void write_file(const char *path, ow_str content) {
    int fd = creat(path, 0666);
    assert_int_equal(write(fd, content.data, content.len), content.len);
    assert_int_equal(close(fd), 0);
}

/* The arguments are command-line flags. */
#define load_config(...) load_arguments(OW_ARRAY_(char *, "bin/shop", __VA_ARGS__))

static inline void load_arguments(char **arguments, size_t count) {
    ow_config_free(config);
    config = ow_config_new((int)count, arguments);
}

static inline void load_file(const char *content) {
    write_file("outwait.ini", ow_str_of(content));
    load_config();
}

static inline ow_config_result finish_config(void) {
    stdout_text[0] = stderr_text[0] = '\0';
    FILE *out_stream = fmemopen(stdout_text, sizeof stdout_text, "w"),
         *err_stream = fmemopen(stderr_text, sizeof stderr_text, "w");
    ow_config_result result = ow_config_finish(config, out_stream, err_stream);
    fclose(out_stream);
    fclose(err_stream);
    return result;
}

/* An empty `expected` asserts that the configuration is valid. */
#define assert_errors(expected)                                                                    \
    do {                                                                                           \
        ow_config_result result = finish_config();                                                 \
        assert_string_equal(stderr_text, expected);                                                \
        assert_int_equal(result, stderr_text[0] ? OW_CONFIG_INVALID : OW_CONFIG_OK);               \
    } while (0)

static inline int64_t get_port(void) {
    return ow_config_get_int(config, "server.port", 8080, 0, 65535, "The port to listen on.");
}

static inline const char *get_string(const char *name) {
    return ow_config_get_string(config, name, "", NULL);
}
