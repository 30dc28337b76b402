/* The built-in filter for gzip: which responses are compressed, and what that does to their
 * headers. */
#include "server/file_body_source.h"
#include "web/filters/deflater.h"
#include "web/pipeline/request.h"

constexpr int MIN_BODY_SIZE = 1024; /* a smaller body already fits in one packet */

/* An idle event stream must not hold zlib's 260 KB. */
static bool is_compressible(ow_str content_type) {
    ow_str type = ow_str_trim(ow_str_cut(&content_type, ';'));
    if (ow_str_starts_with_nocase(type, OW_STR("text/")))
        return !ow_str_ends_with_nocase(type, OW_STR("/event-stream"));
    return ow_str_ends_with_nocase(type, OW_STR("json")) ||
           ow_str_ends_with_nocase(type, OW_STR("xml")) ||
           ow_str_ends_with_nocase(type, OW_STR("/javascript")) ||
           ow_str_ends_with_nocase(type, OW_STR("/wasm"));
}

/* RFC 9110, section 12.4.2: a weight is zero if it has no other digit. */
static bool is_zero_weight(ow_str weight) {
    for (size_t i = 0; i < weight.len; i++)
        if (weight.data[i] >= '1' && weight.data[i] <= '9')
            return false;
    return weight.len > 0;
}

static bool accepts_gzip(const ow_request *req) {
    const char *header = ow_header(req, "Accept-Encoding");
    ow_str list = ow_str_or_empty(header);
    bool accepts_any = false;
    for (ow_str element; ow_header_take_element(&list, &element);) {
        ow_str coding = ow_str_trim(ow_str_cut(&element, ';'));
        if (ow_str_equal_nocase(coding, OW_STR("gzip")))
            return !is_zero_weight(element);
        accepts_any |= ow_str_equal(coding, OW_STR("*")) && !is_zero_weight(element);
    }
    return accepts_any;
}

/* Another site that can make a browser send guesses can learn a page's secrets from its compressed
 * length (BREACH). */
static bool is_breach_risk(const ow_request *req) {
    const char *fetch_site = ow_header(req, "Sec-Fetch-Site");
    return fetch_site && !strcmp(fetch_site, "cross-site") && ow_header(req, "Cookie");
}

static bool forbids_transform(const ow_response *response) {
    for (const ow_response_header *header = response->headers; header; header = header->next) {
        const ow_entry *entry = &header->entry;
        if (ow_str_equal_nocase(entry->name, OW_STR("Content-Encoding")) ||
            (ow_str_equal_nocase(entry->name, OW_STR("Cache-Control")) &&
             strcasestr(entry->value.data, "no-transform")))
            return true;
    }
    return false;
}

/* A strong ETag and byte ranges refer to the uncompressed body. */
static ow_status weaken_validators(ow_response *response) {
    for (ow_response_header *header = response->headers; header; header = header->next) {
        ow_entry *entry = &header->entry;
        if (ow_str_equal_nocase(entry->name, OW_STR("Accept-Ranges")))
            entry->value = OW_STR("none");
        if (ow_str_equal_nocase(entry->name, OW_STR("ETag")) && entry->value.data[0] == '"') {
            const char *weak = ow_format("W/%s", entry->value.data);
            if (!weak)
                return OW_NO_MEMORY;
            entry->value = ow_str_of(weak);
        }
    }
    return OW_OK;
}

static ow_status compress_body(ow_request *req) {
    ow_response *response = &req->exchange.response;
    if (!ow_file_body_source_install(&req->exchange))
        return OW_NO_MEMORY;
    if (response->source) {
        ow_body_source *gzip_source =
            ow_deflate_source(response->source, ow_request_get_arena(req));
        response->source = gzip_source ? gzip_source : response->source;
        return gzip_source ? OW_OK : OW_NO_MEMORY;
    }
    ow_str body = ow_deflate(response->body, ow_request_get_arena(req));
    OW_TRY(ow_request_check_can_respond(req));
    response->body = body.data ? body : response->body;
    return body.data ? OW_OK : OW_NO_MEMORY;
}

/* A 304 has no type, but must repeat the headers of the copy that the client has. */
static bool is_compressed_revalidation(const ow_request *req) {
    const char *tags = ow_header(req, "If-None-Match");
    return req->exchange.response.status == 304 && tags && !strncmp(tags, "W/", 2);
}

static ow_status compress_response(ow_request *req, void *) {
    ow_response *response = &req->exchange.response;
    bool is_revalidation = is_compressed_revalidation(req);
    if (!is_revalidation &&
        (!is_compressible(response->content_type) ||
         ow_response_get_length(response) < MIN_BODY_SIZE || forbids_transform(response)))
        return OW_OK;
    OW_TRY(ow_add_header(req, "Vary", "Accept-Encoding"));
    if (response->status == 206 || !accepts_gzip(req) || is_breach_risk(req))
        return OW_OK;
    if (!is_revalidation) {
        OW_TRY(compress_body(req));
        OW_TRY(ow_add_header(req, "Content-Encoding", "gzip"));
    }
    return weaken_validators(response);
}

const ow_filter ow_gzip = {.result_ready = compress_response};
