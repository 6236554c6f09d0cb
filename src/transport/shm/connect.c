/* Finding local peers, and passing them rings. A worker listens on an abstract socket named after
 * its public id, so nothing is left behind, and a peer in another network namespace is remote. */
#include "transport/shm/hello.h"

#include "base/fd.h"
#include "base/tuning.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { INCOMING_MAX = 128, QUEUE_MAX = 65535 };

struct incoming {
    struct watch watch;
    struct list link;
    struct shm *shm;
    uint64_t since;
    pid_t pid;
};

static socklen_t socket_name(struct public_id id, struct sockaddr_un *name)
{
    *name = (struct sockaddr_un){.sun_family = AF_UNIX};
    int length = snprintf(name->sun_path + 1, sizeof name->sun_path - 1,
                          "weft-%016" PRIx64 "%016" PRIx64, id.words[0], id.words[1]);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
}

/* A local peer's descriptor cannot be closed and reopened, so idle TCP connections give way. */
static void make_room(struct shm *shm)
{
    shm->config.make_room(shm->config.tcp);
}

/* ---- Dialling ---- */

/* Returns the socket, -EAGAIN for a full queue, or -ECONNREFUSED if the peer is not local. */
static int dial(struct public_id id, pid_t *pid)
{
    struct sockaddr_un name;
    int fd = fd_socket(AF_UNIX, SOCK_SEQPACKET);
    if (fd < 0)
        return fd;
    int status = connect(fd, (struct sockaddr *)&name, socket_name(id, &name)) < 0 ? -errno : 0;
    if (status == 0 && fd_is_same_user(fd, pid))
        return fd;
    fd_close(fd);
    return status == -EAGAIN || status == -EINTR ? -EAGAIN : -ECONNREFUSED;
}

static void ring_is_passed(struct shm_channel *channel)
{
    fd_close(channel->ring_fd);
    channel->ring_fd = -1;
    list_detach(&channel->retry_link);
}

/* A sandbox may forbid passing descriptors for good. */
static bool may_retry_hello(struct shm_channel *channel)
{
    uint64_t now = clock_now();
    if (channel->hello_failed_at == 0)
        channel->hello_failed_at = now;
    return now - channel->hello_failed_at < channel->shm->config.settings->peer_timeout_ns;
}

/* `fd` is what dial() returned. Too many descriptors in flight, like a full queue, clears as the
 * peers catch up. */
static void pass_ring(struct shm_channel *channel, int fd)
{
    int status = fd >= 0 ? shm_hello_send(channel, fd) : 0;
    if (status < 0) {
        fd_close(fd);
        fd = may_retry_hello(channel) ? -EAGAIN : status;
    }
    if (fd == -EAGAIN) {
        list_append_once(&channel->shm->retries, &channel->retry_link);
        return;
    }
    ring_is_passed(channel);
    if (fd >= 0) {
        shm_adopt_socket(channel, fd);
        return;
    }
    channel->error = fd == -ECONNREFUSED ? 0 : -fd;
    shm_channel_hang_up(channel);
}

static int connect_to_self(struct shm *shm, struct channel **base)
{
    struct shm_channel *channel;
    int status = shm_channel_open(shm, shm->config.address, &channel);
    if (status < 0)
        return status;
    channel->pid = getpid();
    shm_start_receiving(channel, channel->out.ring, shm->segment);
    if (!channel->doorbell_bit) { /* and there is no socket to use instead */
        channel->channel.ops->close(&channel->channel);
        return -ENOMEM;
    }
    *base = &channel->channel;
    return 0;
}

static bool has_dialled_here(struct shm *shm, struct public_id id)
{
    shm_accept_all(shm);
    return map_get(&shm->channels, id.words[0]) != NULL;
}

int shm_connect(struct shm *shm, const struct address *address, struct channel **base)
{
    struct public_id id = address_id(address);
    if (id_equal(id, shm->id))
        return connect_to_self(shm, base);
    if (shm->listener.watch.fd < 0)
        return -ECONNREFUSED;
    if (has_dialled_here(shm, id))
        return -EEXIST;

    pid_t pid = 0;
    make_room(shm);
    int fd = dial(id, &pid);
    if (fd == -ECONNREFUSED) /* it may have dialled and left just now */
        return has_dialled_here(shm, id) ? -EEXIST : fd;
    struct shm_channel *channel = NULL;
    int status = fd < 0 && fd != -EAGAIN ? fd : shm_channel_open(shm, address, &channel);
    if (status < 0) {
        fd_close(fd);
        return status;
    }
    channel->pid = pid;
    pass_ring(channel, fd);
    *base = &channel->channel;
    return 0;
}

/* A connection that sends no hello ends when the worker closes, or when it is evicted. */
void shm_await_close(const struct address *address, uint64_t deadline)
{
    pid_t pid;
    while (clock_now() < deadline) {
        int fd = dial(address_id(address), &pid);
        if (fd < 0 && fd != -EAGAIN)
            return;
        uint64_t until = fd < 0 ? clock_now() + tuning.shm_retry_interval : deadline;
        poll(&(struct pollfd){fd, POLLIN, 0}, 1, milliseconds_until(until));
        fd_close(fd);
    }
}

/* ---- Accepting ---- */

/* Returns the socket, which is no longer watched. */
static int incoming_free(struct incoming *incoming)
{
    int fd = incoming->watch.fd;
    poller_remove(incoming->shm->config.poller, &incoming->watch);
    list_remove(&incoming->link);
    incoming->shm->incoming_count--;
    free(incoming);
    return fd;
}

static enum verdict find_channel(struct shm *shm, const struct address *address,
                                 struct shm_channel **found)
{
    uint64_t key = address_id(address).words[0];
    struct shm_channel *channel = map_get(&shm->channels, key);
    if (key == shm->id.words[0])
        return VERDICT_NO_SESSION;
    if (channel && !channel->in.ring && channel->socket.fd >= 0)
        shm_read_socket(channel); /* an answer there would be older than this hello */
    if (channel && channel->in.ring) {
        /* The peer has started afresh, so it has closed the channel that is open here. */
        shm_channel_hang_up(channel);
        shm_channel_serve(channel);
        channel = NULL;
    }
    if (!channel) {
        if (shm_channel_open(shm, address, &channel) < 0)
            return VERDICT_NO_DESCRIPTORS;
        if (!shm->config.events->admit(shm->config.context, &channel->channel, address)) {
            channel->channel.ops->close(&channel->channel);
            return VERDICT_NO_SESSION;
        }
    }
    *found = channel;
    return VERDICT_WELCOME;
}

static void refuse(int fd, pid_t pid, enum verdict verdict)
{
    struct preamble refusal = preamble_make(verdict);
    if (verdict == VERDICT_NO_DESCRIPTORS)
        log_error("cannot accept process %d: %s", pid, error_text(EMFILE));
    else if (verdict == VERDICT_OTHER_VERSION || verdict == VERDICT_WRONG_KEY)
        log_warn("turned away process %d, which %s", pid, verdict_text(verdict));
    send(fd, &refusal, sizeof refusal, MSG_NOSIGNAL);
    fd_close(fd);
}

/* If the dialler has left, its socket shows that. */
static void answer(struct shm_channel *channel)
{
    int status = shm_hello_send(channel, channel->socket.fd);
    bool has_failed = status < 0 && status != -EPIPE && status != -ECONNRESET;
    if (has_failed && may_retry_hello(channel)) {
        list_append_once(&channel->shm->retries, &channel->retry_link);
        return;
    }
    ring_is_passed(channel);
    if (has_failed) {
        channel->error = -status;
        shm_channel_hang_up(channel);
    }
}

static void accept_channel(struct shm_channel *channel, int fd, const struct shm_hello *hello)
{
    shm_start_receiving(channel, hello->ring, hello->segment);
    if (channel->socket.fd >= 0) {
        shm_adopt_crossed_socket(channel, fd);
        return;
    }
    shm_adopt_socket(channel, fd);
    if (channel->ring_fd >= 0)
        answer(channel);
}

/* False if the hello has yet to come. */
static bool read_hello(struct incoming *incoming)
{
    struct shm *shm = incoming->shm;
    struct shm_hello hello;
    ssize_t got = shm_hello_receive(incoming->watch.fd, &hello);
    if (got == -EAGAIN)
        return false;
    pid_t pid = incoming->pid;
    int fd = incoming_free(incoming);
    if (got <= 0 && got != -EMFILE) {
        fd_close(fd);
        return true;
    }

    struct shm_channel *channel = NULL;
    enum verdict verdict = got == -EMFILE ? VERDICT_NO_DESCRIPTORS : shm_hello_check(shm, &hello);
    if (verdict == VERDICT_WELCOME)
        verdict = find_channel(shm, &hello.text.address, &channel);
    if (channel) {
        channel->pid = pid;
        accept_channel(channel, fd, &hello);
    } else {
        shm_hello_discard(&hello);
        refuse(fd, pid, verdict);
    }
    return true;
}

static void incoming_ready(struct watch *watch, uint32_t events)
{
    (void)events;
    read_hello(CONTAINER_OF(watch, struct incoming, watch));
}

static struct incoming *oldest_incoming(struct shm *shm)
{
    return list_first(&shm->incoming, struct incoming, link);
}

/* A genuine dialler whose socket is closed before its hello dials again. */
static void evict(struct incoming *incoming)
{
    shutdown(incoming->watch.fd, SHUT_RD);
    if (!read_hello(incoming))
        fd_close(incoming_free(incoming));
}

static void add_incoming(struct shm *shm, int fd)
{
    struct incoming *incoming = malloc(sizeof *incoming);
    if (incoming)
        *incoming =
            (struct incoming){.watch = {fd, incoming_ready}, .shm = shm, .since = clock_now()};
    if (!incoming || !fd_is_same_user(fd, &incoming->pid) ||
        poller_add(shm->config.poller, &incoming->watch, EPOLLIN) < 0) {
        free(incoming);
        fd_close(fd);
        return;
    }
    list_append(&shm->incoming, &incoming->link);
    shm->incoming_count++;
    if (!read_hello(incoming) && shm->incoming_count > INCOMING_MAX)
        evict(oldest_incoming(shm));
}

/* Accepting takes descriptors for the dialler's files, and then one for a ring. */
static void accept_up_to(struct shm *shm, int count)
{
    for (int fd = 0; count > 0 && fd >= 0; count--) {
        make_room(shm);
        if ((fd = listener_accept(&shm->listener, HELLO_FILES)) >= 0)
            add_incoming(shm, fd);
    }
}

void shm_accept_all(struct shm *shm)
{
    struct list waiting;
    for (list_take(&waiting, &shm->incoming); !list_empty(&waiting);) {
        struct incoming *incoming = list_first(&waiting, struct incoming, link);
        list_remove(&incoming->link);
        list_append(&shm->incoming, &incoming->link);
        read_hello(incoming);
    }
    if (poll(&(struct pollfd){shm->listener.watch.fd, POLLIN, 0}, 1, 0) != 0)
        accept_up_to(shm, QUEUE_MAX);
}

static void listener_ready(struct watch *watch, uint32_t events)
{
    (void)events;
    accept_up_to(CONTAINER_OF(watch, struct shm, listener.watch), POLLER_BATCH);
}

int shm_listen(struct shm *shm)
{
    struct sockaddr_un name;
    int fd = shm->listener.watch.fd = fd_socket(AF_UNIX, SOCK_SEQPACKET);
    shm->listener.poller = shm->config.poller;
    if (fd < 0)
        return fd;
    if (bind(fd, (struct sockaddr *)&name, socket_name(shm->id, &name)) < 0)
        return -errno;
    return listener_open(&shm->listener, shm->config.poller, (struct watch){fd, listener_ready});
}

void shm_stop_listening(struct shm *shm)
{
    listener_close(&shm->listener);
    list_for_each_safe (link, &shm->incoming)
        fd_close(incoming_free(CONTAINER_OF(link, struct incoming, link)));
}

void shm_connections_tick(struct shm *shm, uint64_t now)
{
    list_for_each_safe (link, &shm->retries) {
        struct shm_channel *channel = CONTAINER_OF(link, struct shm_channel, retry_link);
        if (channel->socket.fd < 0)
            pass_ring(channel, dial(channel->id, &channel->pid));
        else if (channel->ring_fd >= 0)
            answer(channel);
        else
            shm_resume_reading(channel);
    }
    list_for_each_safe (link, &shm->incoming) {
        struct incoming *incoming = CONTAINER_OF(link, struct incoming, link);
        if (now > incoming->since + tuning.handshake_timeout)
            evict(incoming);
    }
}
