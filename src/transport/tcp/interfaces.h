/* This host's interfaces, and which of them weft uses. */
#pragma once

#include "base/settings.h"
#include "proto/mesh/mesh.h"

enum interface_use { USE_YES, USE_DOWN, USE_EXCLUDED, USE_LOOPBACK_NEEDLESS, USE_TOO_MANY };

struct host_address {
    struct interface interface;
    char name[INTERFACE_NAME_SIZE];
    enum interface_use use;
};

/* Every address of the host, the used ones first and the best of those in front. Returns their
 * number or a negative errno. The caller frees the array. */
int interfaces_survey(const struct settings *settings, struct host_address **addresses);

/* Fills in the configuration's interfaces. */
int interfaces_choose(const struct settings *settings, struct mesh_config *config);
