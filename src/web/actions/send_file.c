/* File responses: resolves a name to a file, then selects the requested range. */
#include "web/actions/send_file.h"

#include "base/buf.h"
#include "format/media_type.h"
#include "fs/file_cache.h"

static ow_status fail_no_memory(ow_request *req) {
    return ow_request_fail(req, OW_NO_MEMORY, "no memory for the response");
}

/* Adds a header unless the program has already set it. */
static bool add_default_header(ow_request *req, ow_str name, const char *value) {
    return ow_request_add_default_header(req, name, ow_str_of(value));
}

/* Without Cache-Control, a browser would guess from the file's age how long to keep it. */
static bool add_cache_headers(ow_request *req, const ow_file_root *root, const ow_file *file) {
    ow_validators *validators = ow_arena_alloc(ow_request_get_arena(req), sizeof *validators);
    if (!validators)
        return false;
    *validators = file->validators;
    return add_default_header(req, OW_STR("Cache-Control"),
                              root->cache_control ? root->cache_control : "no-cache") &&
           add_default_header(req, OW_STR("ETag"), validators->etag) &&
           (!*validators->date ||
            add_default_header(req, OW_STR("Last-Modified"), validators->date)) &&
           add_default_header(req, OW_STR("Accept-Ranges"), "bytes");
}

static bool add_content_range(ow_request *req, ow_range_result selection, uint64_t size) {
    ow_buf text = {0};
    ow_buf_add(&text, OW_STR("bytes "));
    if (selection.length) {
        ow_buf_add_uint(&text, selection.offset);
        ow_buf_add_char(&text, '-');
        ow_buf_add_uint(&text, selection.offset + selection.length - 1);
    } else {
        ow_buf_add_char(&text, '*');
    }
    ow_buf_add_char(&text, '/');
    ow_buf_add_uint(&text, size);
    return ow_request_add_header(req, OW_STR("Content-Range"),
                                 ow_buf_finish(&text, ow_request_get_arena(req)));
}

static ow_status set_body(ow_request *req, const ow_file_root *root, const ow_file *file,
                          ow_range_result selection, ow_str type, const char *explicit_type) {
    ow_arena *arena = ow_request_get_arena(req);
    ow_send_options options = {.status = selection.status, .content_type = explicit_type};
    if (!file->open) {
        ow_str body = {file->content.data + selection.offset, selection.length};
        if (!root->embedded)
            body.data = ow_arena_copy(arena, body);
        return ow_request_set_response(req, body, type, &options);
    }
    /* The length alone is enough for ow_request_set_response's checks. */
    ow_file_range *range = ow_arena_alloc(arena, sizeof *range);
    if (!range)
        return fail_no_memory(req);
    OW_TRY(ow_request_set_response(req, (ow_str){"", selection.length}, type, &options));
    *range = (ow_file_range){file->open, selection.offset, selection.length};
    req->exchange.response.body.len = 0;
    req->exchange.response.file = range;
    return OW_OK;
}

static bool is_get_or_head(const ow_request *req) {
    const char *method = req->exchange.request.method;
    return !strcmp(method, "GET") || !strcmp(method, "HEAD");
}

static ow_status set_file_response(ow_request *req, const ow_file_root *root, const ow_file *file,
                                   ow_str type, const ow_send_options *options) {
    /* An error page, or the outcome of a POST, is not the resource that preconditions refer to. */
    ow_range_result selection = {options->status ? options->status : 200, 0, file->size};
    bool is_resource = selection.status == 200 && is_get_or_head(req);
    if (is_resource)
        selection =
            ow_evaluate_preconditions(&req->exchange.request, &file->validators, file->size);

    if (is_resource && selection.status == 412)
        return ow_reject(req, 412, "the file is not the version that was required");
    if (is_resource && (selection.status == 206 || selection.status == 416)) {
        if (!add_content_range(req, selection, file->size))
            return fail_no_memory(req);
        if (selection.status == 416)
            return ow_reject(req, 416, "the range is outside the file");
    }
    OW_TRY(is_resource && selection.status == 304
               ? ow_send_status(req, 304)
               : set_body(req, root, file, selection, type, options->content_type));
    bool added = (!is_resource || add_cache_headers(req, root, file)) &&
                 add_default_header(req, OW_STR("X-Content-Type-Options"), "nosniff");
    return added ? OW_OK : fail_no_memory(req);
}

/* An empty segment would give a file a second path, which a route that guards it does not match. */
static bool is_servable_name(const char *name) {
    for (ow_str rest = ow_str_of(name); rest.len;) {
        ow_str segment = ow_str_cut(&rest, '/');
        if (!segment.len || (*segment.data == '.' && !ow_str_equal(segment, OW_STR(".well-known"))))
            return false;
    }
    return true;
}

static ow_status open_file(ow_request *req, const ow_file_root *root, const char *name,
                           ow_file *file) {
    if (root->embedded) {
        const ow_embedded_file *found = ow_embedded_find(root->embedded, name);
        /* Embedded directories are not listed, so any unknown name may be a directory. */
        *file = !found ? (ow_file){.is_directory = true}
                       : (ow_file){.size = found->content.len,
                                   .validators = ow_validators_from_hash(found->hash),
                                   .content = found->content};
        return OW_OK;
    }
    OW_TRY((root->cached ? ow_file_open_cached : ow_file_open)(
        root->directory, name, ow_request_get_owner_scope(req), file));
    return ow_request_check_can_respond(req);
}

static bool has_trailing_slash(ow_str path) {
    return path.len && path.data[path.len - 1] == '/';
}

/* An index's relative links work only from its directory's path with a trailing slash. */
static ow_status redirect_with_slash(ow_request *req) {
    ow_str query = req->exchange.query;
    const char *location = ow_format("%s/%s%s", req->exchange.request.target.data,
                                     query.len ? "?" : "", query.len ? query.data : "");
    return location ? ow_redirect(req, location, .status = 301) : OW_NO_MEMORY;
}

ow_status ow_respond_with_file(ow_request *req, const ow_file_root *root, const char *name,
                               const ow_send_options *options) {
    if (!name || !is_servable_name(name))
        return ow_fail(OW_NOT_FOUND, "the file's name is missing, hidden or has an empty segment");
    ow_file file = {.is_directory = true};
    bool needs_slash = *name && !has_trailing_slash(ow_str_of(name));
    if (needs_slash)
        OW_TRY(open_file(req, root, name, &file));
    if (file.is_directory) {
        const char *index = ow_format("%s%sindex.html", name, needs_slash ? "/" : "");
        OW_TRY(index ? open_file(req, root, index, &file) : OW_NO_MEMORY);
        if (file.is_directory)
            return ow_fail(OW_NOT_FOUND, "there is no file \"%s\"", name);
        if (!has_trailing_slash(req->exchange.request.target) && is_get_or_head(req) &&
            !options->status)
            return redirect_with_slash(req);
        name = index;
    }
    return set_file_response(req, root, &file, ow_media_type_from_filename(name), options);
}

ow_status ow_send_file_with(ow_request *req, const char *directory, const char *name,
                            const ow_send_options *options) {
    OW_TRY(ow_request_check_can_respond(req));
    if (!directory)
        return ow_request_fail(req, OW_MISUSE, "ow_send_file: the directory is NULL");
    /* Not cached, since the handler may have only just written the file. */
    return ow_respond_with_file(req, &(ow_file_root){.directory = directory}, name,
                                options ? options : &(ow_send_options){0});
}
