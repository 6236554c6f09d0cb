/* An epoll set whose members bring their own handlers. */
#pragma once

#include "base/compiler.h"

#include <sys/epoll.h>

enum { POLLER_BATCH = 64 };

struct watch {
    int fd; /* negative when closed */
    void (*ready)(struct watch *watch, uint32_t events);
};

struct poller {
    int fd;
    int spare; /* given up for a moment when descriptors run out, to tell a caller so */
    int batch_size;
    struct epoll_event batch[POLLER_BATCH];
};

int poller_open(struct poller *poller);
void poller_close(struct poller *poller);

int poller_add(struct poller *poller, struct watch *watch, uint32_t events);
void poller_change(struct poller *poller, struct watch *watch, uint32_t events);

/* After either, the watch gets no further event and may be freed, even from a handler. */
void poller_remove(struct poller *poller, struct watch *watch);
void poller_close_watch(struct poller *poller, struct watch *watch);

/* Runs the handlers of what is ready now. True if anything was. */
bool poller_run(struct poller *poller);

/* Frees one descriptor, or takes it back. */
void poller_lend_spare(struct poller *poller, bool lend);
