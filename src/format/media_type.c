/* The types that a web site's files have. /etc/mime.types would make them differ by machine. */
#include "format/media_type.h"

#include "base/str.h"

#define UTF_8 "; charset=utf-8"

static const struct {
    const char *extension, *type;
} types[] = {
    {"html", "text/html" UTF_8},
    {"css", "text/css" UTF_8},
    {"js", "text/javascript" UTF_8},
    {"mjs", "text/javascript" UTF_8},
    {"htm", "text/html" UTF_8},
    {"txt", "text/plain" UTF_8},
    {"md", "text/markdown" UTF_8},
    {"csv", "text/csv" UTF_8},
    {"json", "application/json"},
    {"map", "application/json"},
    {"webmanifest", "application/manifest+json"},
    {"xml", "application/xml"},
    {"svg", "image/svg+xml"},
    {"png", "image/png"},
    {"jpg", "image/jpeg"},
    {"jpeg", "image/jpeg"},
    {"gif", "image/gif"},
    {"webp", "image/webp"},
    {"avif", "image/avif"},
    {"ico", "image/vnd.microsoft.icon"},
    {"woff2", "font/woff2"},
    {"woff", "font/woff"},
    {"ttf", "font/ttf"},
    {"otf", "font/otf"},
    {"mp4", "video/mp4"},
    {"webm", "video/webm"},
    {"mp3", "audio/mpeg"},
    {"ogg", "audio/ogg"},
    {"wav", "audio/wav"},
    {"vtt", "text/vtt" UTF_8},
    {"pdf", "application/pdf"},
    {"wasm", "application/wasm"},
    {"zip", "application/zip"},
    {"gz", "application/gzip"},
};

ow_str ow_media_type_from_filename(const char *name) {
    const char *dot = strrchr(name, '.');
    ow_str extension = ow_str_of(dot ? dot + 1 : "");
    for (size_t i = 0; i < OW_ARRAY_SIZE(types); i++)
        if (ow_str_equal_nocase(extension, ow_str_of(types[i].extension)))
            return ow_str_of(types[i].type);
    return OW_STR("application/octet-stream");
}
