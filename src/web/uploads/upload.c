/* Finding a request's uploads. */
#include "web/uploads/upload.h"

#include "web/pipeline/request.h"
#include "web/routing/service.h"

void ow_upload_configure(ow_upload_options *options, ow_config *config, size_t max_in_memory) {
    /* /tmp is often a tmpfs. */
    options->directory = ow_config_get_string(config, "upload.folder", "/var/tmp",
                                              "Directory for the temporary files of large uploads");
    options->max_body = ow_config_get_size(config, "upload.max_body", (size_t)256 * 1024 * 1024, 0,
                                           "Largest multipart request body");
    size_t spool_over = ow_config_get_size(config, "upload.spool_over", (size_t)1024 * 1024, 0,
                                           "Largest multipart body that stays in memory");
    options->spool_over = OW_MIN(spool_over, max_in_memory);
    options->max_spooled = ow_config_get_size(config, "upload.max_spooled", (size_t)8 << 30, 0,
                                              "Maximum total disk space of spooled uploads");
    options->max_text = max_in_memory;
}

static const ow_upload_options *get_options(const ow_request *req) {
    return &req->action->options.web_service->uploads;
}

bool ow_upload_expect_body(ow_exchange *exchange, uint64_t length, ow_body_policy *policy) {
    ow_request *req = (ow_request *)exchange;
    if (!ow_request_is_multipart(req))
        return true;
    if (!req->action->options.max_body)
        policy->max_body = get_options(req)->max_body;
    if (length <= get_options(req)->spool_over)
        return true;
    /* A body that can never fit in upload.max_spooled gets 413, not a retryable 503. */
    policy->max_body = OW_MIN(policy->max_body,
                              OW_MAX(get_options(req)->max_spooled, get_options(req)->spool_over));
    policy->sink = ow_spool_new(req, get_options(req), length);
    return policy->sink != NULL;
}

static const ow_multipart_form *parse_in_memory(ow_request *req, ow_str body) {
    ow_arena *arena = ow_request_get_arena(req);
    ow_multipart_form *form = ow_arena_alloc(arena, sizeof *form);
    ow_multipart parser;
    ow_multipart_init(&parser, arena, ow_str_of(ow_header(req, "Content-Type")), body.len);
    bool parsed = form && ow_multipart_feed(&parser, body) && ow_multipart_finish(&parser, form);
    ow_multipart_free(&parser);

    for (size_t i = 0; parsed && i < form->file_count; i++)
        form->files[i].memory_ = body.data;
    if (parser.error && parser.error->status < 500)
        ow_request_reject_input(req, (ow_entries){0}, "%s", parser.error->reason);
    else if (!parsed)
        ow_request_fail(req, OW_NO_MEMORY, "no memory to read the form");
    return parsed ? form : NULL;
}

/* A multipart request's `form` is always the `fields` of an ow_multipart_form. */
static const ow_multipart_form *get_multipart_form(const ow_entries *fields) {
    return OW_CONTAINER_OF(fields, const ow_multipart_form, fields);
}

const ow_multipart_form *ow_upload_get_form(ow_request *req) {
    static const ow_multipart_form empty;
    if (ow_request_is_spooled(req))
        return get_multipart_form(req->form);
    ow_str body = req->exchange.request.body;
    const ow_multipart_form *form = body.len ? parse_in_memory(req, body) : NULL;
    return form ? form : &empty;
}

ow_uploads ow_all_uploads(ow_request *req) {
    if (!ow_scope_require_current(__func__) || !ow_request_is_multipart(req))
        return (ow_uploads){0};
    const ow_multipart_form *form = get_multipart_form(ow_request_get_form(req));
    return (ow_uploads){form->files, form->file_count};
}

const ow_upload *ow_uploaded(ow_request *req, const char *field) {
    ow_uploads all = ow_all_uploads(req);
    for (size_t i = 0; field && i < all.count; i++)
        if (!strcmp(all.items[i].field, field))
            return &all.items[i];
    return NULL;
}

const ow_upload *ow_raw_body(ow_request *req) {
    if (!ow_scope_require_current(__func__))
        return NULL;
    ow_upload *raw = ow_arena_alloc(ow_request_get_arena(req), sizeof *raw);
    if (!raw) {
        ow_request_fail(req, OW_NO_MEMORY, "no memory to read the body");
        return NULL;
    }
    ow_str body = req->exchange.request.body;
    const char *type = ow_header(req, "Content-Type");
    *raw = (ow_upload){.field = "",
                       .filename = "",
                       .type = type ? type : "application/octet-stream",
                       .size = body.len,
                       .memory_ = body.len ? body.data : "",
                       .fd_ = ow_request_is_spooled(req) ? ow_spool_get_fd(req) : -1};
    return raw;
}
