/* File uploads in a multipart/form-data request. Read its text fields with ow_form.
 *
 * A large body is spooled, as it arrives, to an unnamed temporary file that disappears when the
 * request ends. These functions also work in blocking actions and thread pool jobs, where they
 * block instead of suspending. */
#ifndef OUTWAIT_UPLOAD_H
#define OUTWAIT_UPLOAD_H

#include <outwait/request.h>

/* An uploaded file. It lives as long as the request. Its strings are untrusted client input, and
 * are never NULL. */
typedef struct ow_upload {
    const char *field;
    const char *filename; /* the part after the last / or \; may be empty, but not . or .. */
    const char *type;     /* application/octet-stream if the client sent none */
    uint64_t size;

    /* The content's location; private. */
    const char *memory_;
    uint64_t offset_;
    int fd_;
} ow_upload;

typedef struct ow_uploads {
    const ow_upload *items;
    size_t count;
} ow_uploads;

/* Return the first file in `field`, or NULL; and every file, in order. An empty file input is
 * omitted. An invalid body rejects the request. */
OW_API const ow_upload *ow_uploaded(ow_request *req, const char *field);
OW_API ow_uploads ow_all_uploads(ow_request *req);

/* Returns any request's complete raw body, in memory or spooled. It has no field or filename. */
OW_API const ow_upload *ow_raw_body(ow_request *req);

/* The next three functions suspend, and return OW_BAD_INPUT for a NULL `upload`. */

/* Reads the complete content into memory owned by the current scope. */
OW_API [[nodiscard]] ow_status ow_upload_read(const ow_upload *upload, ow_str *content);

/* Passes the content to `take` in sequential chunks, using little memory, and stops at its first
 * error. A chunk is valid only during the call, and is not NUL-terminated. `take` may suspend. */
typedef ow_status ow_piece_fn(ow_str chunk, void *arg);
OW_API [[nodiscard]] ow_status ow_upload_scan(const ow_upload *upload, ow_piece_fn *take,
                                              void *arg);

/* Writes the content to a new file `name` in `directory`, which must exist. Returns OW_BAD_INPUT
 * if `name` is NULL, empty or too long, starts with a dot, or contains a slash, a backslash or a
 * control character, and OW_CONFLICT if the file exists. A partially written file is removed. */
OW_API [[nodiscard]] ow_status ow_upload_save(const ow_upload *upload, const char *directory,
                                              const char *name);

#endif
