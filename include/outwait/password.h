/* Password hashing and verification, using the system's libcrypt.
 *
 * Hashing is deliberately slow, so both functions suspend while it runs on the thread pool, and
 * fail with OW_BUSY if the queue is full. Code already on the thread pool may call them too. */
#ifndef OUTWAIT_PASSWORD_H
#define OUTWAIT_PASSWORD_H

#include <outwait/status.h>

/* Sets `*hash` to a salted hash to store. It uses the system's preferred algorithm and cost, and
 * records both. Returns OW_BAD_INPUT if `password` is NULL, empty or over 511 bytes. */
OW_API [[nodiscard]] ow_status ow_password_hash(const char *password, const char **hash);

/* Sets `*right` to whether `password` matches `hash`, which may be in any crypt(5) format that
 * starts with `$`, such as bcrypt. For an unknown user, pass a NULL `hash`: it never matches and
 * takes as long as a new hash would, so timing does not reveal which accounts exist. */
OW_API [[nodiscard]] ow_status ow_password_check(const char *password, const char *hash,
                                                 bool *right);

#endif
