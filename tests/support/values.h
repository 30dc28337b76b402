/* The maximum number of values for ow_url, ow_statement and ow_redis_command. They sum to 2,080. */
#pragma once

#define EIGHT_VALUES(n) n + 1, n + 2, n + 3, n + 4, n + 5, n + 6, n + 7, n + 8
#define VALUES_1_TO_64                                                                             \
    EIGHT_VALUES(0), EIGHT_VALUES(8), EIGHT_VALUES(16), EIGHT_VALUES(24), EIGHT_VALUES(32),        \
        EIGHT_VALUES(40), EIGHT_VALUES(48), EIGHT_VALUES(56)
