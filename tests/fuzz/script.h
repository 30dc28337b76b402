/* An HTTP/2 peer's behaviour, as a list of steps. Frame lengths are computed, so that a mutation
 * seldom corrupts every later frame, and a few bytes can fill a window or make a flood. A step is a
 * byte for its kind, its arguments, and STEP_END. */
#pragma once

#include "fuzz/peer.h"

#define STEP_END "\376"

/* A kind below 32 is a frame's type. Each argument but the payload is one byte. */
#define FRAME(type, flags, stream, payload) type flags stream payload STEP_END
#define RAW(bytes) "r" bytes STEP_END
#define REPEAT(n) "*" n STEP_END         /* the next frame is sent n * n times */
#define EXTEND_PAYLOAD(n) "+" n STEP_END /* its payload has 64 * n more bytes */
#define WAIT(n) "w" n STEP_END           /* sends what came before, and waits n * n ms */
#define TOGGLE_READING "d" STEP_END
#define ACTION(kind, n) kind n STEP_END /* any other kind is the target's own */

#define NO_FLAGS "\0"
#define END_STREAM "\1"
#define END_HEADERS "\4"
#define END_BOTH "\5"

#define DATA(flags, stream, bytes) FRAME("\0", flags, stream, bytes)
#define HEADERS(flags, stream, fields) FRAME("\1", flags, stream, fields)
#define RESET(stream, code) FRAME("\3", NO_FLAGS, stream, "\0\0\0" code)
#define SETTINGS(pairs) FRAME("\4", NO_FLAGS, "\0", pairs)
#define PING(flags) FRAME("\6", flags, "\0", "\0\0\0\0\0\0\0\0")
#define GOAWAY(last, code) FRAME("\7", NO_FLAGS, "\0", "\0\0\0" last "\0\0\0" code)
#define WINDOW(stream, word) FRAME("\10", NO_FLAGS, stream, word)
#define CONTINUATION(flags, stream, fields) FRAME("\11", flags, stream, fields)

#define HANDSHAKE(pairs) SETTINGS(pairs) FRAME("\4", "\1", "\0", "")
#define MAX_STREAMS(n) "\0\3\0\0\0" n
#define INITIAL_WINDOW(word) "\0\4" word
#define LENGTH(text) "\17\15" text /* in HPACK, where a text follows its length */
#define LARGE_WINDOW "\0\20\0\0"
#define TRAILER "\0\1t\1v"

/* Sends the frames to `*peer`, which `run_action` may change. */
void script_run(ow_str script, fuzz_peer *const *peer, void (*run_action)(char kind, uint8_t n));
