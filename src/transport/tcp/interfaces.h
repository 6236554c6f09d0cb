/* This host's interfaces, and which of them weft uses. */
#pragma once

#include "base/settings.h"
#include "proto/mesh/mesh.h"

enum interface_use { USE_YES, USE_DOWN, USE_EXCLUDED, USE_LOOPBACK_NEEDLESS, USE_TOO_MANY };

/* Signs that an address leads to other hosts, weakest first. */
enum evidence { EVIDENCE_NONE, EVIDENCE_NEIGHBOUR, EVIDENCE_HOST_NAME };

struct host_address {
    struct interface interface;
    char name[INTERFACE_NAME_SIZE];
    enum interface_use use;
    enum evidence evidence;
    size_t turn; /* among the addresses of its interface */
};

/* Every address of the host, the used ones first and in the order in which peers should hear of
 * them. Returns their number or a negative errno. The caller frees the array. */
int interfaces_survey(const struct settings *settings, struct host_address **addresses);

/* Fills in the configuration's interfaces. The second, for start-up, says what is wrong. */
int interfaces_list(const struct settings *settings, struct mesh_config *config);
int interfaces_choose(const struct settings *settings, struct mesh_config *config);
