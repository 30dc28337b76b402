/* Certificate reloading. Loop 0 runs the timer, and the file thread pool polls the files.
 *
 * Files are polled by path, which detects every way of replacing one, including a swap of symbolic
 * links. They are read once two consecutive polls see the same version, since a certificate and its
 * key are not written atomically, and a chain truncated between certificates would parse as
 * complete. */
#include "net/tls/certificate_reloader.h"

#include "async/thread_pool.h"

#include <string.h>
#include <sys/stat.h>

enum { MIN_INTERVAL_MS = 10 };

/* Zeroed for a file that is missing. */
typedef struct {
    struct {
        int64_t inode, size, changed_s, changed_ns;
    } files[2];
} file_version;

typedef struct entry {
    ow_credential credential;
    struct entry *next;
    file_version loaded, seen;
    bool has_logged_error, has_logged_expiry;
} entry;

typedef struct {
    ow_component component;
    entry *entries;
    int64_t interval_ms;
    ow_timer timer;
    ow_work_item work;
    bool is_closed;
} certificate_reloader;

static file_version read_file_version(const ow_credential *credential) {
    const char *paths[] = {credential->file, credential->key_file};
    file_version now = {0};
    for (size_t i = 0; i < OW_ARRAY_SIZE(paths); i++) {
        struct stat file;
        if (paths[i] && stat(paths[i], &file) == 0)
            now.files[i] = (typeof(now.files[i])){(int64_t)file.st_ino, file.st_size,
                                                  file.st_ctim.tv_sec, file.st_ctim.tv_nsec};
    }
    return now;
}

static bool is_same_version(const file_version *a, const file_version *b) {
    return memcmp(a, b, sizeof *a) == 0;
}

/* A failed load is retried at each poll, since its cause may be a lack of descriptors. */
static void reload_credential(entry *self) {
    ow_credential_error error = ow_credential_load(&self->credential);
    if (!error.reason) {
        self->loaded = self->seen;
        self->has_logged_expiry = false;
        ow_log_info("certificate renewed", ow_field("file", self->credential.file));
    } else if (!self->has_logged_error) {
        self->has_logged_error = true;
        ow_log_error("keeping the old certificate", ow_field("file", error.file),
                     ow_field("error", error.reason));
    }
}

static void check_validity_period(entry *self) {
    X509 *leaf = ow_credential_get_leaf(&self->credential);
    bool expired = X509_cmp_current_time(X509_get0_notAfter(leaf)) < 0;
    self->has_logged_expiry = expired || X509_cmp_current_time(X509_get0_notBefore(leaf)) > 0;
    if (self->has_logged_expiry)
        ow_log_warn(expired ? "certificate has expired" : "certificate is not valid yet",
                    ow_field("file", self->credential.file));
    X509_free(leaf);
}

static void poll_files(ow_work_item *work) {
    for (entry *each = OW_CONTAINER_OF(work, certificate_reloader, work)->entries; each;
         each = each->next) {
        file_version now = read_file_version(&each->credential);
        if (!is_same_version(&now, &each->seen)) {
            each->seen = now;
            each->has_logged_error = false;
        } else if (!is_same_version(&now, &each->loaded)) {
            reload_credential(each);
        }
        if (each->credential.key_file && !each->has_logged_expiry)
            check_validity_period(each);
    }
}

static void on_poll_timer(ow_timer *timer);

static void on_poll_done(ow_work_item *work) {
    certificate_reloader *self = OW_CONTAINER_OF(work, certificate_reloader, work);
    if (!self->is_closed)
        ow_timer_start_after(&self->timer, OW_MAX(self->interval_ms, MIN_INTERVAL_MS),
                             on_poll_timer);
}

static void on_poll_timer(ow_timer *timer) {
    static const ow_work_kind kind = {poll_files, on_poll_done};
    certificate_reloader *self = OW_CONTAINER_OF(timer, certificate_reloader, timer);
    if (!ow_work_submit(&self->work, &kind, &ow_current.loop->thread_pools->files, NULL, true))
        on_poll_done(&self->work);
}

static void configure_reloader(ow_component *component) {
    int64_t interval_ms = ow_config_get_ms(component->app->config, "tls.reload_ms", 5000,
                                           "Interval between checks for changed certificate files");
    ((certificate_reloader *)component)->interval_ms =
        interval_ms == OW_NO_TIMEOUT ? INT64_MAX : interval_ms;
}

static bool init_loop(ow_component *component) {
    certificate_reloader *self = (certificate_reloader *)component;
    if (self->entries && ow_current.loop->index == 0 && !ow_current.loop->virtual_time)
        on_poll_timer(&self->timer);
    return true;
}

static void close_loop(ow_component *component) {
    certificate_reloader *self = (certificate_reloader *)component;
    if (ow_current.loop->index != 0)
        return;
    self->is_closed = true;
    ow_timer_stop(&self->timer);
}

static void free_entries(ow_component *component) {
    for (entry *each = ((certificate_reloader *)component)->entries; each; each = each->next)
        ow_credential_free(&each->credential);
}

static certificate_reloader *get_reloader(ow_components *app) {
    static const ow_component_kind kind = {"tls", configure_reloader, init_loop, close_loop,
                                           free_entries};
    return ow_components_add(app, &kind, "reloader", sizeof(certificate_reloader));
}

void ow_certificate_reloader_declare(ow_components *app) {
    (void)get_reloader(app);
}

ow_credential *ow_certificate_reloader_add(ow_components *app, const char *setting,
                                           const char *file, const char *key_file) {
    certificate_reloader *self = get_reloader(app);
    entry *added =
        ow_components_check_allocation(app, ow_arena_alloc_aligned(app->arena, sizeof *added));
    if (!self || !added || !file)
        return NULL;
    ow_credential_init(&added->credential, file, key_file);
    added->loaded = added->seen = read_file_version(&added->credential);
    ow_credential_error error = ow_credential_load(&added->credential);
    if (error.reason) {
        ow_config_add_error(app->config, setting, "cannot use %s\"%s\": %s",
                            error.file == file ? "" : "the key file ", error.file, error.reason);
        return NULL;
    }
    added->next = self->entries;
    self->entries = added;
    return &added->credential;
}
