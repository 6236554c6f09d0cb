/* Answers the other hosts' probes, with a thread for each connection. */
#include "cli/doctor/doctor.h"
#include "cli/doctor/talk.h"
#include "cli/support.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sodium.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

enum { CALLERS_MAX = PEERS_MAX * RAILS_MAX * (PORTS_MAX + 1), TURN_MS = 20, CONTROL_TRIES = 8 };

static struct pollfd listeners[(PORTS_MAX + 1) * ADDRESSES_MAX];
static size_t listener_count;
static uint8_t question[SECRET_SIZE], answer[SECRET_SIZE];
static pthread_t acceptor;
static atomic_bool is_stopping;
static atomic_uint callers;

static int greet(int fd)
{
    uint8_t asked[SECRET_SIZE];
    /* The caller waits for its other ports first. */
    uint64_t deadline = clock_now() + 2 * STEP_TIME;
    int error = talk_receive(fd, asked, sizeof asked, deadline);
    if (error == 0 && sodium_memcmp(asked, question, SECRET_SIZE) != 0)
        return EACCES;
    return error ? error : talk_send(fd, answer, SECRET_SIZE, deadline);
}

static void *serve(void *descriptor)
{
    int fd = (int)(intptr_t)descriptor;
    for (int error = greet(fd); error == 0;) {
        struct request request;
        uint64_t deadline = clock_now() + 2 * STEP_TIME;
        if (!(error = talk_receive(fd, &request, sizeof request, deadline)) &&
            !(error = talk_receive(fd, NULL, request.up, deadline)))
            error = talk_send(fd, NULL, request.down, deadline);
    }
    close(fd);
    callers--;
    return NULL;
}

static void admit(int listener)
{
    int fd =
        callers < CALLERS_MAX ? accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC) : -1;
    if (fd < 0) {
        poll(NULL, 0, TURN_MS); /* out of descriptors, the listener stays ready */
        return;
    }
    pthread_t thread;
    callers++;
    if (pthread_create(&thread, NULL, serve, (void *)(intptr_t)fd) == 0)
        pthread_detach(thread);
    else
        serve((void *)(intptr_t)fd);
}

static void *accept_callers(void *unused)
{
    while (!is_stopping) {
        int ready = poll(listeners, listener_count, TURN_MS);
        for (size_t i = 0; ready > 0 && i < listener_count; i++)
            if (listeners[i].revents)
                admit(listeners[i].fd);
    }
    return unused;
}

static void close_listeners_from(size_t first)
{
    while (listener_count > first)
        close(listeners[--listener_count].fd);
}

/* Port 0 becomes the one that the kernel chose. Returns 0 or a positive errno. */
static int listen_on(const struct interface *interface, uint16_t *port)
{
    union socket_address address;
    socklen_t size = ip_to_socket(interface->ip, *port, interface->link, &address);
    int fd = talk_socket(address.any.sa_family), on = 1;
    if (fd < 0)
        return -fd;
    listeners[listener_count++] = (struct pollfd){fd, POLLIN, 0};
    setsockopt(fd, IPPROTO_IP, IP_FREEBIND, &on, sizeof on);
    if (bind(fd, &address.any, size) < 0 || listen(fd, SOMAXCONN) < 0 ||
        getsockname(fd, &address.any, &size) < 0)
        return errno;
    *port = ntohs(ip_is_v4(interface->ip) ? address.v4.sin_port : address.v6.sin6_port);
    return 0;
}

static int listen_at(const struct card *card, uint16_t *port)
{
    size_t first = listener_count;
    int error = 0;
    for (size_t i = 0; error == 0 && i < card->address_count; i++) {
        const struct interface *interface = &card->addresses[i].interface;
        bool is_repeat =
            card_find(card, interface->ip) != (int)i && !ip_is_link_local(interface->ip);
        if (card->addresses[i].use == USE_YES && !is_repeat)
            error = listen_on(interface, port);
    }
    if (error != 0)
        close_listeners_from(first);
    return error;
}

/* Returns 0 if there is none to be had. */
static uint16_t listen_at_any_port(struct card *card)
{
    for (int attempt = 0; attempt < CONTROL_TRIES; attempt++) {
        uint16_t port = 0;
        if ((card->listen_error = listen_at(card, &port)) == 0)
            return port;
    }
    return 0;
}

/* Takes the first free port of each stretch of the range, and the last port of the last. */
static void listen_across_range(struct card *card, unsigned low)
{
    unsigned stretches = min_u64(card->range_size, PORTS_MAX);
    for (unsigned i = 0; i < stretches; i++) {
        unsigned start = low + i * card->range_size / stretches;
        unsigned end = low + (i + 1) * card->range_size / stretches;
        for (unsigned step = 0; step < end - start; step++) {
            uint16_t port = i + 1 < stretches ? start + step : end - 1 - step;
            if ((card->listen_error = listen_at(card, &port)) == 0) {
                card->ports[card->port_count++] = port;
                break;
            }
        }
    }
}

void responder_start(struct card *card, const struct settings *settings)
{
    memcpy(question, card->question, SECRET_SIZE);
    memcpy(answer, card->answer, SECRET_SIZE);
    if (card->range_size > 0)
        listen_across_range(card, settings->port_low);
    else
        card->port_count = (card->ports[0] = listen_at_any_port(card)) != 0;
    if (card->range_size > 0 && card->port_count > 0)
        card->control_port = listen_at_any_port(card);
    if (card->port_count > 0)
        card->listen_error = 0;
    acceptor = start_thread_or_die(accept_callers, NULL);
}

void responder_stop(void)
{
    is_stopping = true;
    pthread_join(acceptor, NULL);
    close_listeners_from(0);
}
