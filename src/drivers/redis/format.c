/* Formats a command's values with hiredis. */
#include "drivers/redis/internal.h"

#include <stdlib.h>

/* The arguments are concatenated in `text`, which may be reallocated, so pointers are set last. */
static void format_arguments(ow_redis_command command, ow_buf *text, const char **arguments,
                             size_t *lengths) {
    for (size_t i = 0; i <= command.count; i++) {
        size_t start = text->len;
        ow_buf_add_value(text, i ? command.arguments[i - 1] : OW_VALUE(command.name));
        lengths[i] = text->len - start;
    }
    for (size_t i = 0; i <= command.count && !text->failed; i++)
        arguments[i] = i ? arguments[i - 1] + lengths[i - 1] : text->data;
}

void ow_redis_format_command(ow_buf *out, ow_redis_command command) {
    size_t count = command.count + 1;
    const char **arguments = malloc(count * (sizeof *arguments + sizeof(size_t)));
    ow_buf text = {0};
    char *formatted = NULL;
    long long len = -1;
    if (arguments) {
        size_t *lengths = (size_t *)(arguments + count);
        format_arguments(command, &text, arguments, lengths);
        if (!text.failed)
            len = redisFormatCommandArgv(&formatted, (int)count, arguments, lengths);
    }
    if (len > 0)
        ow_buf_add(out, (ow_str){formatted, (size_t)len});
    else
        out->failed = true;
    redisFreeCommand(formatted);
    ow_buf_free(&text);
    free((void *)arguments);
}
