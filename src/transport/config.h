/* What both transports are opened with. */
#pragma once

#include "base/settings.h"
#include "proto/handshake.h"
#include "transport/listener.h"

struct tcp;

struct transport_config {
    const struct settings *settings;
    struct poller *poller;
    struct address *address; /* TCP adds its port and addresses */
    struct key job_key;
    const struct channel_events *events;
    void *context;
    bool (*make_room)(struct tcp *tcp); /* closes idle connections if descriptors are short */
    struct tcp *tcp;
};
