/* A real worker and mesh, whose one connection is in memory, with the fuzzer at its far end. The
 * worker's own transports are off, so nothing listens or dials. */
#pragma once

#include "engine/worker.h"
#include "fuzz.h"
#include "proto/mesh/mesh.h"

struct rig {
    struct worker *worker;
    struct mesh *mesh;
    struct socket *socket; /* null once the mesh has closed it */
    struct address address, far_address;
    uint64_t now;
    struct input unread;
    uint8_t written[sizeof(struct sealed_introduction)]; /* the start of the last write */
};

extern struct rig rig;

void rig_open(void);
void rig_close(void);

/* Each makes the connection, and lets the mesh speak if it is first to. */
void rig_accept(void);
void rig_dial(void);

void rig_feed(const void *bytes, size_t size);
void rig_pass_time(uint64_t time);

/* Takes the far end through the handshake with the right keys, whatever it then says of itself. */
void rig_introduce(enum role role, const struct introduction *introduction);
struct introduction rig_honest_introduction(void);
