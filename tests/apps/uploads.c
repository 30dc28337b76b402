/* Uploads in each kind of action, over a disk that a test can stall or fill. */
#include <outwait.h>

#include <errno.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <zlib.h>

enum { WORKING, STALLED, FULL };
static atomic_int disk_state;
static atomic_int blocked_writer_count;
static const char *directory;

/* Overrides the C library's write(2). */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
ssize_t write(int fd, const void *bytes, size_t count) {
    struct stat file_stat;
    if (disk_state != WORKING && fstat(fd, &file_stat) == 0 && S_ISREG(file_stat.st_mode)) {
        blocked_writer_count++;
        while (disk_state == STALLED)
            usleep(1000);
        blocked_writer_count--;
        if (disk_state == FULL) {
            errno = ENOSPC;
            return -1;
        }
    }
    return syscall(SYS_write, fd, bytes, count);
}

static ow_status set_disk_state(ow_request *req) {
    const char *state = ow_param(req, "state");
    disk_state = !strcmp(state, "stalled") ? STALLED : !strcmp(state, "full") ? FULL : WORKING;
    return OW_OK;
}

static ow_status count_writers(ow_request *req) {
    return ow_send_json(req, ow_json_int(blocked_writer_count));
}

static ow_status update_checksum(ow_str chunk, void *arg) {
    uLong *checksum = arg;
    *checksum = crc32_z(*checksum, (const Bytef *)chunk.data, chunk.len);
    return OW_OK;
}

static ow_status list_uploads(ow_request *req) {
    ow_json *descriptions = ow_json_array();
    ow_uploads files = ow_all_uploads(req);
    for (size_t i = 0; i < files.count; i++) {
        const ow_upload *file = &files.items[i];
        uLong checksum = 0;
        OW_TRY(ow_upload_scan(file, update_checksum, &checksum));
        ow_json_push(descriptions,
                     ow_json_string(ow_format("%s|%s|%s|%" PRIu64 "|%lu", file->field,
                                              file->filename, file->type, file->size, checksum)));
    }
    return ow_send_json(req, descriptions);
}

static ow_status send_content(ow_request *req) {
    ow_str bytes;
    OW_TRY(ow_upload_read(ow_uploaded(req, "file"), &bytes));
    return ow_send_bytes(req, bytes);
}

static ow_status save_upload(ow_request *req) {
    return ow_upload_save(ow_uploaded(req, "file"), directory, ow_form(req, "name"));
}

static ow_status run_action(ow_request *req) {
    const char *action = ow_param(req, "what");
    if (!strcmp(action, "body"))
        return ow_send_bytes(req, ow_body(req));
    if (!strcmp(action, "content"))
        return send_content(req);
    return !strcmp(action, "save") ? save_upload(req) : list_uploads(req);
}

static ow_status pause_briefly(ow_request *req) {
    ow_pair_track(req, "pause", ow_delay(1));
    return OW_OK;
}

int main(int argc, char **argv) {
    ow_app *app = ow_app_new(argc, argv);
    directory = ow_app_setting(app, "test.folder", NULL, "Where uploads are saved");
    ow_route(app, "POST /disk/{state}", set_disk_state);
    ow_route(app, "GET /writers", count_writers);
    ow_route(app, "POST /straight/{what}", run_action);
    ow_route(app, "POST /blocking/{what}", run_action, .blocking = true);
    ow_route_pair(app, "POST /pair/{what}", pause_briefly, run_action);
    ow_route(app, "POST /brief/{what}", run_action, .timeout_ms = 1000);
    ow_route(app, "POST /small/{what}", run_action, .max_body = 1000);
    return ow_app_run(app);
}
