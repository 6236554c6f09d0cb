/* What strangers do at a rank's listening socket. Each checks how weft answers. */
#pragma once

#include <stdint.h>
#include <sys/socket.h>

enum { UNPROVEN_MAX = 128, MOCK_PORT = 24000 };

struct door {
    struct sockaddr_storage address;
    socklen_t size;
    int type;
};

struct door tcp_door(int at_host, uint16_t port);

void stay_silent_or_dawdle(const struct door *door);
void scan(const struct door *door);
void talk_nonsense(const struct door *door);
void crowd_in(const struct door *door);
void speak_next_version(const struct door *door);

/* These are called by weft, at MOCK_PORT. The first goes on until the caller announces. */
int listen_as_mock(void);
void answer_in_next_version(int listener, int caller);
void record_and_replay(int listener, const struct door *door);
