/* A channel's socket. After the hellos it carries only wake-up bytes, and its end shows a death.
 *
 * A dialler may write frames and exit before it is accepted, so two workers that dial each other
 * at once must each accept the other's hello. They keep the socket that the lower id dialled. On
 * the surplus one each sends a bare welcome once it has accepted, and closes it when it has also
 * received one: until then that socket may be the only one that can show a refusal or a death. */
#include "transport/shm/hello.h"

#include "base/fd.h"
#include "base/tuning.h"

#include <sys/socket.h>

void shm_send_wake_byte(const struct shm_channel *channel)
{
    /* A full socket already holds a wake-up, and a broken one shows by itself. */
    int fd = channel->socket.fd;
    while (fd >= 0 && send(fd, "", 1, MSG_NOSIGNAL) < 0 && errno == EINTR)
        continue;
}

static void fail(struct shm_channel *channel, int error)
{
    channel->error = error;
    shm_channel_hang_up(channel);
}

/* A second hello shows that the peer has closed this channel, and opened another. */
static void take_answer(struct shm_channel *channel, struct shm_hello *hello)
{
    enum verdict verdict = shm_hello_check(channel->shm, hello);
    if (verdict == VERDICT_WELCOME && !id_equal(address_id(&hello->text.address), channel->id))
        verdict = VERDICT_SOMEONE_ELSE;
    if (verdict == VERDICT_WELCOME) {
        shm_start_receiving(channel, hello->ring, hello->segment);
        return;
    }
    channel->verdict = channel->in.ring ? VERDICT_NO_SESSION : verdict;
    shm_hello_discard(hello);
    shm_channel_hang_up(channel);
}

static void take_message(struct shm_channel *channel, struct shm_hello *message, size_t size)
{
    if (size == sizeof message->text) {
        take_answer(channel, message);
        return;
    }
    shm_hello_discard(message);
    if (size == sizeof message->text.preamble) {
        channel->verdict = preamble_check(&message->text.preamble);
        channel->peer_has_accepted |= channel->verdict == VERDICT_WELCOME;
    }
}

/* The answer waits in the socket, which shm_resume_reading() watches again. */
static void await_descriptors(struct shm_channel *channel)
{
    uint64_t now = clock_now();
    if (channel->short_since == 0)
        channel->short_since = now;
    if (now - channel->short_since >= tuning.accept_shortage_timeout) {
        fail(channel, EMFILE);
        return;
    }
    poller_remove(channel->shm->config.poller, &channel->socket);
    list_append_once(&channel->shm->retries, &channel->retry_link);
}

static void read_socket(struct shm_channel *channel, struct watch *socket)
{
    struct shm_hello message;
    ssize_t got;
    while ((got = channel->in.ring ? shm_receive_plain(socket->fd, &message)
                                   : shm_hello_receive(socket->fd, &message)) > 0)
        take_message(channel, &message, (size_t)got);

    if (socket == &channel->surplus && channel->peer_has_accepted)
        poller_close_watch(channel->shm->config.poller, socket);
    else if (got == -EMFILE)
        await_descriptors(channel);
    else if (got != -EAGAIN)
        shm_channel_hang_up(channel);
    if (channel->in.ring)
        shm_answer_wake_byte(channel);
}

void shm_read_socket(struct shm_channel *channel)
{
    read_socket(channel, &channel->socket);
}

static void socket_ready(struct watch *socket, uint32_t events)
{
    (void)events;
    read_socket(CONTAINER_OF(socket, struct shm_channel, socket), socket);
}

static void surplus_ready(struct watch *socket, uint32_t events)
{
    (void)events;
    read_socket(CONTAINER_OF(socket, struct shm_channel, surplus), socket);
}

static void start_watching(struct shm_channel *channel, struct watch *socket, struct watch value)
{
    *socket = value;
    if (poller_add(channel->shm->config.poller, socket, EPOLLIN) < 0)
        fail(channel, ENOMEM);
}

void shm_adopt_socket(struct shm_channel *channel, int fd)
{
    start_watching(channel, &channel->socket, (struct watch){fd, socket_ready});
}

void shm_resume_reading(struct shm_channel *channel)
{
    list_detach(&channel->retry_link);
    poller_remove(channel->shm->config.poller, &channel->socket);
    shm_adopt_socket(channel, channel->socket.fd);
}

void shm_adopt_crossed_socket(struct shm_channel *channel, int accepted)
{
    int dialled = channel->socket.fd;
    bool keeps_dialled = channel->shm->id.words[0] < channel->id.words[0];
    int surplus = keeps_dialled ? accepted : dialled;
    list_detach(&channel->retry_link);
    poller_remove(channel->shm->config.poller, &channel->socket);
    shm_adopt_socket(channel, keeps_dialled ? dialled : accepted);

    struct preamble welcome = preamble_make(VERDICT_WELCOME);
    bool is_sent = send(surplus, &welcome, sizeof welcome, MSG_NOSIGNAL) > 0;
    if (is_sent && channel->peer_has_accepted)
        fd_close(surplus);
    else
        start_watching(channel, &channel->surplus, (struct watch){surplus, surplus_ready});
}
