/* Converts a client's X509 certificate to the ow_certificate that handlers read. */
#pragma once

#include <openssl/types.h>
#include <outwait/peer.h>

/* Returns one allocation, which the caller frees; or NULL. */
ow_certificate *ow_certificate_describe(const X509 *certificate);
