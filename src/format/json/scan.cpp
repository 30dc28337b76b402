/* Walks a document with simdjson's On-Demand parser, and converts nothing: it would round numbers,
 * and reject the unpaired surrogates that RFC 8259 allows.
 *
 * The parser needs a padded copy of the text, and that copy is put inside [ and ]. The root is then
 * an element like any other, and avoids the library's separate code for a lone scalar, whose limits
 * and checks differ from version to version. */

/* These checks, which are on in a build without optimization, dereference a failed allocation. */
#define SIMDJSON_DEVELOPMENT_CHECKS 0
#include <simdjson.h>

#include <pthread.h>

extern "C" {
#include "format/json/scan.h"
}

namespace {

namespace ondemand = simdjson::ondemand;

constexpr size_t INITIAL_CAPACITY = 4096;
constexpr size_t MAX_CACHED_CAPACITY = size_t{1} << 20;
constexpr size_t MAX_TEXT_SIZE = INT32_MAX;
static_assert(OW_JSON_MAX_DEPTH == 512, "the error message quotes this limit");
constexpr size_t BRACKET_COUNT = 2;

/* A container that the walk is inside. */
struct Level {
    ondemand::array_iterator element;
    ondemand::object_iterator member;
    uint32_t token; /* the index of the container's token */
    uint32_t size;
    bool is_object;
};

/* What a thread keeps between documents. */
struct Workspace {
    ondemand::parser parser;
    std::unique_ptr<char[]> copy;
    size_t capacity = 0;
    Level levels[1 + OW_JSON_MAX_DEPTH];
};

bool is_space(char c) {
    return c == ' ' || c == '\n' || c == '\r' || c == '\t';
}

bool starts_scalar(char c) {
    return c == '"' || (c >= '0' && c <= '9') || c == '-' || c == 't' || c == 'f' || c == 'n';
}

class Walk {
  public:
    Walk(Workspace &scratch, size_t len, ow_buf *out, ow_json_error *error_out)
        : text(scratch.copy.get() + 1), text_len(len), root(scratch.levels), level(root),
          tokens(out), error(error_out) {}

    ow_status run(Workspace &scratch) {
        auto failure = scratch.parser
                           .iterate(scratch.copy.get(), text_len + BRACKET_COUNT,
                                    scratch.capacity + simdjson::SIMDJSON_PADDING)
                           .get(document);
        if (failure)
            return set_indexing_error(failure);
        OW_TRY(enter_root());
        OW_TRY(visit_all());
        const char *rest = nullptr;
        if (document.current_location().get(rest) == simdjson::SUCCESS)
            return set_error("there is a ] with no [ before it", nullptr);
        return root->size ? OW_OK : set_error("there is no value", text + text_len);
    }

  private:
    const char *text;
    size_t text_len;
    Level *root, *level;
    ow_buf *tokens;
    ow_json_error *error;
    ondemand::document document;

    ow_status enter_root() {
        root->size = 0;
        root->is_object = false;
        return document.get_array().begin().get(root->element) ? set_syntax_error() : OW_OK;
    }

    ow_status visit_all() {
        for (;;) {
            if (has_more()) {
                OW_TRY(visit_next());
            } else if (level == root) {
                return OW_OK;
            } else {
                get_tokens()[level->token].size = level->size;
                level--;
                advance_iterator();
            }
        }
    }

    bool has_more() const {
        return level->is_object ? level->member != ondemand::object_iterator()
                                : level->element != ondemand::array_iterator();
    }

    /* A syntax error encountered here is reported by the next visit_next. */
    void advance_iterator() {
        if (level->is_object)
            ++level->member;
        else
            ++level->element;
    }

    ow_status visit_next() {
        ondemand::value value;
        if (level->is_object)
            OW_TRY(take_member(value));
        else if ((*level->element).get(value))
            return set_syntax_error();

        std::string_view raw = value.raw_json_token();
        if (level == root && root->size)
            return set_error("there is more after the value", raw.data());
        if (raw[0] == '[' || raw[0] == '{')
            return enter_container(value, raw.data());
        if (starts_scalar(raw[0]))
            return visit_scalar(value, raw);
        return set_error("a value was expected", raw.data());
    }

    ow_status take_member(ondemand::value &value) {
        ondemand::field field;
        if ((*level->member).get(field))
            return set_syntax_error();
        value = field.value();
        const char *start = field.key().raw() - 1;
        const char *end = value.raw_json_token().data();
        while (end[-1] != '"') /* only the colon and white space lie between */
            end--;
        return add_token(start, size_t(end - start));
    }

    ow_status visit_scalar(ondemand::value &value, std::string_view raw) {
        /* A string must be consumed. If it were skipped, a colon after it would be skipped too. */
        if (raw[0] == '"' && value.get_raw_json_string().error())
            return set_syntax_error();
        advance_iterator();
        while (is_space(raw.back()))
            raw.remove_suffix(1);
        return add_token(raw.data(), raw.size());
    }

    ow_status enter_container(ondemand::value &value, const char *bracket) {
        if (level == root + OW_JSON_MAX_DEPTH)
            return set_error("arrays and objects nest over 512 deep", bracket);
        auto token = uint32_t(tokens->len / sizeof(ow_json_token));
        OW_TRY(add_token(bracket, 0));
        level++;
        level->token = token;
        level->size = 0;
        level->is_object = *bracket == '{';
        auto failure = level->is_object ? value.get_object().begin().get(level->member)
                                        : value.get_array().begin().get(level->element);
        return failure ? set_syntax_error() : OW_OK;
    }

    ow_json_token *get_tokens() const {
        return reinterpret_cast<ow_json_token *>(tokens->data);
    }

    ow_status add_token(const char *start, size_t size) {
        ow_json_token token = {uint32_t(start - text), uint32_t(size)};
        char *end = ow_buf_reserve(tokens, sizeof token);
        if (!end)
            return OW_NO_MEMORY;
        memcpy(end, &token, sizeof token);
        tokens->len += sizeof token;
        level->size++;
        return OW_OK;
    }

    ow_status set_error(const char *reason, const char *at) const {
        *error = {reason, at ? std::min(size_t(at - text), text_len) : SIZE_MAX};
        return OW_BAD_INPUT;
    }

    OW_COLD ow_status set_syntax_error() {
        const char *at = nullptr;
        if (document.current_location().get(at) || at >= text + text_len)
            return set_error("the text ends inside an array or object", text + text_len);
        if (level == root)
            return set_error("there is more after the value", at);
        return set_error(level->is_object
                             ? "an object needs \"key\":value pairs, with commas between"
                             : "an array needs a comma or a ]",
                         at);
    }

    /* The first pass uses SIMD, and reports no error offset. */
    OW_COLD ow_status set_indexing_error(simdjson::error_code failure) const {
        switch (failure) {
        case simdjson::MEMALLOC:
            return OW_NO_MEMORY;
        case simdjson::UTF8_ERROR:
            return set_error("the text is not UTF-8", nullptr);
        case simdjson::UNCLOSED_STRING:
            return set_error("a string has no closing quote", nullptr);
        case simdjson::UNESCAPED_CHARS:
            return set_error("a string contains an unescaped control character", nullptr);
        default:
            return set_error(simdjson::error_message(failure), nullptr);
        }
    }
};

/* A thread_local with a destructor would abort the process if it were first used with no memory
 * left, so a thread's workspace is freed through a key. */
pthread_key_t workspace_key;
thread_local Workspace *workspace;

void free_workspace(void *scratch) {
    delete static_cast<Workspace *>(scratch);
    workspace = nullptr;
}

void release_workspace() {
    pthread_setspecific(workspace_key, nullptr);
    free_workspace(workspace);
}

/* simdjson chooses its code for this processor on first use, and aborts the process if there is no
 * memory then. */
[[gnu::constructor]] void choose_implementation() {
    (void)simdjson::get_active_implementation()->name();
}

OW_COLD bool grow_workspace(size_t needed) {
    static const bool has_key = pthread_key_create(&workspace_key, free_workspace) == 0;
    if (!has_key)
        return false;
    release_workspace();
    workspace = new (std::nothrow) Workspace;
    if (!workspace)
        return false;

    size_t capacity = INITIAL_CAPACITY;
    while (capacity < std::min(needed, MAX_CACHED_CAPACITY))
        capacity *= 2;
    workspace->capacity = capacity = std::max(capacity, needed);
    workspace->copy.reset(new (std::nothrow) char[capacity + simdjson::SIMDJSON_PADDING]);
    if (workspace->copy && workspace->parser.allocate(capacity) == simdjson::SUCCESS &&
        pthread_setspecific(workspace_key, workspace) == 0)
        return true;
    release_workspace();
    return false;
}

/* The padding is cleared because a walk that runs off the end takes its first byte for a token. */
void copy_with_padding(char *copy, ow_str text) {
    copy[0] = '[';
    if (text.len)
        memcpy(copy + 1, text.data, text.len);
    copy[text.len + 1] = ']';
    memset(copy + text.len + BRACKET_COUNT, 0, simdjson::SIMDJSON_PADDING);
}

} // namespace

ow_status ow_json_scan(ow_str text, ow_buf *tokens, ow_json_error *error) {
    if (text.len > MAX_TEXT_SIZE) {
        *error = {"the text is 2 GiB or more", SIZE_MAX};
        return OW_BAD_INPUT;
    }
    size_t needed = text.len + BRACKET_COUNT;
    if ((!workspace || workspace->capacity < needed) && !grow_workspace(needed))
        return OW_NO_MEMORY;

    copy_with_padding(workspace->copy.get(), text);
    ow_status status = Walk(*workspace, text.len, tokens, error).run(*workspace);
    if (workspace->capacity > MAX_CACHED_CAPACITY)
        release_workspace();
    return status;
}
