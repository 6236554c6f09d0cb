/* A listening socket that copes with a shortage of descriptors. It first leaves callers in the
 * queue, as the shortage may pass, and then tells them, as they would otherwise wait for ever. */
#pragma once

#include "transport/poller.h"

struct listener {
    struct watch watch;
    struct poller *poller;
    uint64_t short_since; /* of descriptors, or 0 */
    uint64_t resume_at;   /* NEVER unless it is paused */
};

/* Takes the bound socket in `watch`, even on failure. */
int listener_open(struct listener *listener, struct poller *poller, struct watch watch);
void listener_close(struct listener *listener);

/* Returns a non-blocking connection, -EAGAIN if nobody is calling, or -EMFILE unless `more` further
 * descriptors could be opened as well. */
int listener_accept(struct listener *listener, int more);

/* Stops reporting callers for a moment. A tick at `resume_at` ends that. */
void listener_pause(struct listener *listener);
void listener_tick(struct listener *listener, uint64_t now);
