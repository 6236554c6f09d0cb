/* The load and the health of each local interface that has carried a path. */
#pragma once

#include "proto/interface.h"
#include "proto/mesh/observer.h"

struct rail_record {
    char name[INTERFACE_NAME_SIZE];
    uint32_t speed;
    uint64_t failed_at; /* 0 unless a path has failed, and none has come up since */
    struct rail_traffic traffic;
};

struct rails {
    struct mesh_observer observer;
    struct rail_record at[INTERFACES_MAX + 1]; /* and the loopback */
    size_t count;
    uint64_t failovers;
};

/* They must be those of a worker. */
void rails_init(struct rails *rails);
