/* FI_WEFT_KEY_FILE. */
#pragma once

#include "base/settings.h"
#include "proto/cipher.h"

/* The file's hash, or zeros if there is none. Returns -EINVAL, with the reason logged, if it will
 * not do. */
int key_file_load(const struct settings *settings, struct key *key);
