/* Runs a script of HTTP/2 frames. */
#include "fuzz/script.h"

enum { FRAME_TYPE_COUNT = 32, MAX_SENT_BYTES = 1 << 20, MAX_FRAMES = 5000, MAX_STEPS = 200 };

typedef struct {
    ow_buf unsent;
    size_t sent_bytes, frame_count;
    size_t repeat_count, filler_size; /* of the next frame */
} script_runner;

static uint8_t take_byte(ow_str *step) {
    if (!step->len)
        return 0;
    *step = ow_str_skip(*step, 1);
    return (uint8_t)step->data[-1];
}

static void add_frames(script_runner *self, uint8_t type, ow_str step) {
    uint8_t flags = take_byte(&step), stream = take_byte(&step);
    size_t len = step.len + self->filler_size;
    const uint8_t head[] = {0, (uint8_t)(len >> 8), (uint8_t)len, type, flags, 0, 0, 0, stream};
    for (size_t i = 0; i < OW_MAX(self->repeat_count, 1); i++) {
        if (self->sent_bytes + self->unsent.len > MAX_SENT_BYTES ||
            ++self->frame_count > MAX_FRAMES)
            break;
        ow_buf_add(&self->unsent, (ow_str){(const char *)head, sizeof head});
        ow_buf_add(&self->unsent, step);
        memset(ow_buf_reserve(&self->unsent, self->filler_size), 'x', self->filler_size);
        self->unsent.len += self->filler_size;
    }
    self->repeat_count = self->filler_size = 0;
}

static void flush_frames(script_runner *self, fuzz_peer *peer) {
    (void)peer_send(peer, ow_buf_as_str(&self->unsent), !fuzz_random_below(4));
    self->sent_bytes += self->unsent.len;
    ow_buf_free(&self->unsent);
}

void script_run(ow_str script, fuzz_peer *const *peer, void (*run_action)(char kind, uint8_t n)) {
    script_runner self = {0};
    for (int step_count = 0; script.len && step_count < MAX_STEPS; step_count++) {
        ow_str step = ow_str_cut(&script, *STEP_END), arguments;
        uint8_t kind = take_byte(&step);
        arguments = step;
        uint8_t n = take_byte(&step);
        if (kind < FRAME_TYPE_COUNT) {
            add_frames(&self, kind, arguments);
        } else if (kind == 'r') {
            ow_buf_add(&self.unsent, arguments);
        } else if (kind == '*') {
            self.repeat_count = (size_t)n * n;
        } else if (kind == '+') {
            self.filler_size = (size_t)n * 64;
        } else if (kind == 'd') {
            (*peer)->is_read_paused = !(*peer)->is_read_paused;
        } else if (kind == 'w') {
            flush_frames(&self, *peer);
            (void)peer_receive(*peer, (int64_t)n * n);
        } else {
            run_action((char)kind, n);
        }
    }
    flush_frames(&self, *peer);
}
