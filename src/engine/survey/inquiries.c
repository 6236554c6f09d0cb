/* A call on this socket starts a survey, and gets its statuses. Nothing is read from a caller, and
 * nothing waits for one. proto/status.h has the format. */
#include "base/fd.h"
#include "base/launcher.h"
#include "engine/survey/survey.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>

#define CALLER_PATIENCE (10 * SEC)

static struct membership *membership_of(struct watch *watch)
{
    return CONTAINER_OF(watch, struct membership, inquiries.listener.watch);
}

static void hang_up(struct caller *caller)
{
    fd_close(caller->fd);
    free(caller->answer);
    *caller = (struct caller){.fd = -1};
}

static void admit(struct membership *membership, int fd)
{
    static const uint8_t greeting = WIRE_VERSION;
    for (struct caller *caller = membership->inquiries.callers;
         caller < membership->inquiries.callers + CALLERS_MAX; caller++) {
        if (caller->fd < 0 && send(fd, &greeting, sizeof greeting, MSG_NOSIGNAL) > 0) {
            caller->fd = fd;
            caller->deadline = worker_now(membership->worker) + CALLER_PATIENCE;
            survey_start(membership, false);
            return;
        }
    }
    fd_close(fd);
}

/* The pause bounds the share of this rank's time that any number of calls can take. */
static void on_call(struct watch *watch, uint32_t events)
{
    (void)events;
    struct membership *membership = membership_of(watch);
    struct listener *listener = &membership->inquiries.listener;
    int fd;
    for (size_t i = 0; i < tuning.items_per_turn && (fd = listener_accept(listener, 0)) >= 0; i++) {
        if (fd_is_same_user(fd, NULL))
            admit(membership, fd);
        else
            fd_close(fd);
    }
    listener_pause(listener);
    membership_tick_by(membership, listener->resume_at);
}

void inquiries_open(struct membership *membership)
{
    struct inquiries *inquiries = &membership->inquiries;
    const struct member_config *config = &membership->config;
    struct worker *worker = membership->worker;
    for (size_t i = 0; i < CALLERS_MAX; i++)
        inquiries->callers[i].fd = -1;
    inquiries->listener = (struct listener){.watch.fd = -1, .resume_at = NEVER};

    pid_t launcher = worker->is_launched ? launcher_process() : getpid();
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    int length = snprintf(name.sun_path + 1, sizeof name.sun_path - 1,
                          INQUIRY_PREFIX " %u %016" PRIx64 " %s %d %d %016" PRIx64, geteuid(),
                          hash_u64(membership->job + (uint64_t)launcher), config->noun,
                          config->rank, getpid(), worker->identity.id.words[1]);
    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
    int fd = fd_socket(AF_UNIX, SOCK_STREAM), status = fd;
    if (fd >= 0 && bind(fd, (struct sockaddr *)&name, size) < 0) {
        status = -errno;
        fd_close(fd);
    } else if (fd >= 0) {
        status = listener_open(&inquiries->listener, &worker->identity.transport.poller,
                               (struct watch){fd, on_call});
    }
    if (status < 0)
        log_info("weft why cannot ask this process: %s", error_text(-status));
}

void inquiries_close(struct inquiries *inquiries)
{
    for (size_t i = 0; i < CALLERS_MAX; i++)
        hang_up(&inquiries->callers[i]);
    listener_close(&inquiries->listener);
}

static void prepare_answer(struct caller *caller, const struct statuses *statuses)
{
    size_t size = 0;
    for (int rank = 0; rank < statuses->size; rank++)
        size += statuses->by_rank[rank] ? status_size(statuses->by_rank[rank]) : 0;
    if (size == 0 || !(caller->answer = malloc(size))) {
        hang_up(caller);
        return;
    }
    for (int rank = 0; rank < statuses->size; rank++) {
        const struct status *status = statuses->by_rank[rank];
        if (status) {
            memcpy(caller->answer + caller->size, status, status_size(status));
            caller->size += status_size(status);
        }
    }
}

void inquiries_answer(struct inquiries *inquiries, const struct statuses *statuses)
{
    for (size_t i = 0; i < CALLERS_MAX; i++)
        if (inquiries->callers[i].fd >= 0 && !inquiries->callers[i].answer)
            prepare_answer(&inquiries->callers[i], statuses);
}

void inquiries_tick(struct membership *membership, uint64_t now)
{
    struct inquiries *inquiries = &membership->inquiries;
    listener_tick(&inquiries->listener, now);
    membership_tick_by(membership, inquiries->listener.resume_at);
    for (struct caller *caller = inquiries->callers; caller < inquiries->callers + CALLERS_MAX;
         caller++) {
        if (!caller->answer)
            continue;
        ssize_t sent = send(caller->fd, caller->answer + caller->sent, caller->size - caller->sent,
                            MSG_NOSIGNAL);
        caller->sent += sent > 0 ? (size_t)sent : 0;
        if (caller->sent == caller->size || (sent < 0 && errno != EAGAIN) ||
            now >= caller->deadline)
            hang_up(caller);
        else
            membership_tick_by(membership, now + SURVEY_TICK);
    }
}
