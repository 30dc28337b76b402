/* Holds the executable and its configuration as descriptors, which outlive their paths. */
#include "supervisor/worker_image.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static void close_if_open(int *fd) {
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

void ow_worker_image_capture(ow_worker_image *image, const ow_config *config) {
    if (image->executable_fd < 0)
        image->executable_fd = open("/proc/self/exe", O_PATH | O_CLOEXEC);
    if (image->config_fd >= 0)
        return;
    ow_str text = ow_config_get_file_text(config);
    size_t size = text.len + 1; /* with the NUL, which the parser needs */
    image->config_fd = memfd_create("settings", MFD_CLOEXEC);
    if (write(image->config_fd, text.data, size) != (ssize_t)size)
        close_if_open(&image->config_fd);
}

ow_config *ow_worker_image_load_config(const ow_worker_image *image, int argc, char **argv) {
    struct stat file_stat;
    if (image->config_fd < 0 || fstat(image->config_fd, &file_stat) != 0)
        return ow_config_new(argc, argv);
    size_t size = (size_t)file_stat.st_size;
    char *text = mmap(NULL, size, PROT_READ, MAP_PRIVATE, image->config_fd, 0);
    if (text == MAP_FAILED)
        return NULL;
    ow_config *config = ow_config_new_with_file(argc, argv, (ow_str){text, size - 1});
    munmap(text, size);
    return config;
}

void ow_worker_image_close(ow_worker_image *image) {
    close_if_open(&image->executable_fd);
    close_if_open(&image->config_fd);
    ow_sockets_close(&image->sockets);
}
