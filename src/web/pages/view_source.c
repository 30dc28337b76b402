/* Reading and compiling views, from a directory or from the binary. */
#include "web/pages/views.h"

#include "net/io.h"
#include "web/routing/service.h"

#include <errno.h>
#include <fts.h>
#include <stdio.h>
#include <sys/stat.h>

#define VIEW_EXTENSION ".html"
constexpr size_t MAX_VIEW_SIZE = 4 * 1024 * 1024;

ow_status ow_views_fail(const ow_views *views, ow_status status, const ow_template_error *error) {
    if (status == OW_NO_MEMORY)
        return ow_fail(status, "no memory for the views");
    return ow_fail(OW_FAILED, "%s%s%s" VIEW_EXTENSION ":%zu: %s", views->directory,
                   *views->directory ? "/" : "", error->name ? error->name : "", error->line,
                   error->text);
}

static bool is_view(ow_str path) {
    return path.len > strlen(VIEW_EXTENSION) &&
           ow_str_ends_with_nocase(path, OW_STR(VIEW_EXTENSION));
}

static ow_status add_template(const ow_views *views, ow_templates *set, ow_str path,
                              ow_str source) {
    const char *name = ow_format("%.*s", (int)(path.len - strlen(VIEW_EXTENSION)), path.data);
    if (!name)
        return OW_NO_MEMORY;
    ow_template_error error = {0};
    ow_status status = ow_templates_add(set, name, source, &error);
    return status ? ow_views_fail(views, status, &error) : OW_OK;
}

static ow_status fail_read(const char *path, int error) {
    return ow_fail(OW_FAILED, "cannot read \"%s\": %s", path, ow_errno_get_message(error));
}

static ow_status add_file(const ow_views *views, ow_templates *set, const FTSENT *entry,
                          ow_str path) {
    size_t size = (size_t)entry->fts_statp->st_size;
    if (size > MAX_VIEW_SIZE)
        return ow_fail(OW_FAILED, "\"%s\" is over a view's limit of %zu MiB", entry->fts_path,
                       MAX_VIEW_SIZE >> 20);
    FILE *file = fopen(entry->fts_path, "re");
    if (!file)
        return fail_read(entry->fts_path, errno);
    ow_buf source = {0};
    ow_status status = OW_NO_MEMORY;
    if (ow_buf_reserve(&source, size)) {
        source.len = fread(source.data, 1, size, file);
        status = ferror(file) ? fail_read(entry->fts_path, errno)
                              : add_template(views, set, path, ow_buf_as_str(&source));
    }
    (void)fclose(file);
    ow_buf_free(&source);
    return status;
}

static ow_status add_entry(const ow_views *views, ow_templates *set, FTS *tree, FTSENT *entry) {
    bool is_root = entry->fts_level == FTS_ROOTLEVEL;
    if (!is_root && entry->fts_name[0] == '.') { /* hidden, as editors' lock files are */
        (void)fts_set(tree, entry, FTS_SKIP);
        return OW_OK;
    }
    if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR || entry->fts_info == FTS_NS)
        return fail_read(entry->fts_path, entry->fts_errno);
    if (entry->fts_info != FTS_F)
        return OW_OK;
    if (is_root)
        return fail_read(entry->fts_path, ENOTDIR);
    ow_str path = ow_str_skip(ow_str_of(entry->fts_path), strlen(views->directory) + 1);
    return is_view(path) ? add_file(views, set, entry, path) : OW_OK;
}

static int compare_names(const FTSENT **a, const FTSENT **b) {
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

static ow_status add_directory(const ow_views *views, ow_templates *set) {
    FTS *tree = fts_open((char *[]){(char *)views->directory, NULL}, FTS_LOGICAL | FTS_NOCHDIR,
                         compare_names);
    if (!tree)
        return fail_read(views->directory, errno);
    ow_status status = OW_OK;
    for (FTSENT *entry; status == OW_OK && (entry = fts_read(tree));)
        status = add_entry(views, set, tree, entry);
    if (status == OW_OK && errno) /* fts_read clears it at the end of the traversal */
        status = fail_read(views->directory, errno);
    (void)fts_close(tree);
    return status;
}

static ow_status add_embedded(const ow_views *views, ow_templates *set) {
    for (size_t i = 0; i < views->embedded->count; i++) {
        const ow_embedded_file *file = &views->embedded->files[i];
        if (is_view(ow_str_of(file->name)))
            OW_TRY(add_template(views, set, ow_str_of(file->name), file->content));
    }
    return OW_OK;
}

ow_status ow_views_compile(const ow_views *views, const ow_templates **compiled) {
    ow_templates *set = ow_templates_new(ow_current.scope->arena, OW_TEMPLATE_HTML);
    if (!set)
        return OW_NO_MEMORY;
    OW_TRY(*views->directory ? add_directory(views, set) : add_embedded(views, set));
    ow_template_error error = {0};
    ow_status status = ow_templates_link(set, &error);
    if (status != OW_OK)
        return ow_views_fail(views, status, &error);
    *compiled = set;
    return OW_OK;
}

void ow_views_declare(ow_web_service *web_service, const ow_views_options *options) {
    if (web_service->views.declared || !options->folder == !options->embedded)
        ow_config_add_error(web_service->config, NULL,
                            "call ow_app_views once, with .folder or .embedded");
    else
        web_service->views = (ow_views){options->folder ? ow_format("%s", options->folder) : "",
                                        options->embedded, .declared = true};
}

void ow_views_configure(ow_web_service *web_service) {
    ow_views *views = &web_service->views;
    if (!views->declared || !views->directory)
        return;
    ow_str directory = ow_str_of(ow_config_get_string(
        web_service->config, "views.folder", views->directory, "Directory of the view templates"));
    while (directory.len > 1 && directory.data[directory.len - 1] == '/')
        directory.len--;
    views->directory = ow_format("%.*s", OW_STR_ARGS(directory));
    views->reload = ow_config_get_bool(web_service->config, "views.reload", false,
                                       "Recompile the views for each request, for development");
    if (!views->directory)
        return;
    if (!directory.len && (views->reload || !views->embedded))
        ow_config_add_error(web_service->config, "views.folder",
                            "must name the directory to read the views from");
    else if (ow_views_compile(views, &views->compiled) != OW_OK)
        ow_config_add_error(web_service->config, NULL, "%s", ow_error());
}

bool ow_views_contains(const ow_views *views, const char *name) {
    return views->compiled && ow_templates_find(views->compiled, name);
}
