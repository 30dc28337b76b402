/* Validates the HTTP/2 frames that the framework sends, whatever it received. */
#pragma once

#include "fuzz/fuzz.h"

/* `received` is all that one connection sent, after any preface. Its last frame must be complete,
 * unless `was_buffer_full`. */
void frames_check(ow_str received, bool was_buffer_full);
