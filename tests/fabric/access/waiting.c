/* Sleeping until a message comes, in every way there is. */
#include "access/window.h"
#include "base/clock.h"
#include "harness/random.h"

#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

/* A sleep that lasts this long has missed its wake-up. */
enum { PATIENCE_MS = 15000, DEFAULT_WAKES = 1000 };

struct way {
    enum fi_wait_obj wait;
    bool in_set;
    bool on_counter; /* or on the queue */
    bool native;     /* on the descriptor or condition itself, after fi_trywait */
};

struct sleeper {
    struct way way;
    struct node node;
    struct fid *fid;
    int fd;
    struct fi_mutex_cond pair;
    uint64_t received;
    struct request request;
};

/* A list that is too short learns its length. */
static int listed_descriptor(struct fid *fid)
{
    struct pollfd listed = {.fd = -1};
    struct fi_wait_pollfd list = {.fd = &listed};
    enum fi_wait_obj kind;
    check_ok(fi_control(fid, FI_GETWAITOBJ, &kind));
    check_equal(kind, FI_WAIT_POLLFD);
    check_equal(fi_control(fid, FI_GETWAIT, &list), -FI_ETOOSMALL);
    check(list.nfds == 1 && listed.fd == -1);
    check_ok(fi_control(fid, FI_GETWAIT, &list));
    check(list.nfds == 1 && listed.events == POLLIN);
    return listed.fd;
}

static void sleeper_open(struct sleeper *s, struct way way)
{
    *s = (struct sleeper){.way = way};
    s->node = join(COUNTED, .wait = way.wait, .in_set = way.in_set, .selective = true);
    s->fid = way.on_counter ? &s->node.counters[RECEIVES]->fid : &s->node.cq->fid;
    if (way.in_set)
        s->fid = &s->node.set->fid;
    if (way.native && way.wait == FI_WAIT_POLLFD)
        s->fd = listed_descriptor(s->fid);
    else if (way.native)
        check_ok(
            fi_control(s->fid, FI_GETWAIT, way.wait == FI_WAIT_FD ? (void *)&s->fd : &s->pair));
}

static bool is_ready(int fd, int milliseconds)
{
    return poll(&(struct pollfd){fd, POLLIN, 0}, 1, milliseconds) > 0;
}

static bool may_sleep(struct sleeper *s)
{
    int answer = fi_trywait(s->node.fabric, &s->fid, 1);
    check(answer == 0 || answer == -FI_EAGAIN);
    return answer == 0;
}

static void sleep_on_condition(struct sleeper *s)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += PATIENCE_MS / 1000;
    check_ok(pthread_mutex_lock(s->pair.mutex));
    if (may_sleep(
            s)) /* NOLINTNEXTLINE(*-spuriously-wake-up-functions,cert-con*): the caller loops */
        check_ok(pthread_cond_timedwait(s->pair.cond, s->pair.mutex, &deadline));
    check_ok(pthread_mutex_unlock(s->pair.mutex));
}

static bool has_arrived(struct sleeper *s)
{
    if (s->way.on_counter)
        return fi_cntr_read(s->node.counters[RECEIVES]) == s->received;
    if (s->way.in_set) /* whatever is unread keeps a set awake */
        (void)fi_cntr_read(s->node.counters[RECEIVES]);
    return fi_cq_read(s->node.cq, &(struct fi_cq_tagged_entry){0}, 1) == 1;
}

static void sleep_once(struct sleeper *s)
{
    if (s->way.in_set)
        (void)fi_cntr_read(s->node.counters[SENDS]);
    if (!s->way.native)
        check_ok(fi_wait(s->node.set, PATIENCE_MS));
    else if (s->way.wait == FI_WAIT_MUTEX_COND)
        sleep_on_condition(s);
    else if (may_sleep(s))
        check(is_ready(s->fd, PATIENCE_MS));
}

static void receive(struct sleeper *s)
{
    int64_t start = now_ms();
    s->received++;
    start_recv(&s->node, &s->request, partner(), .flags = s->way.on_counter ? 0 : FI_COMPLETION);
    if (s->way.native || s->way.in_set)
        while (!has_arrived(s))
            sleep_once(s);
    else if (s->way.on_counter)
        check_ok(fi_cntr_wait(s->node.counters[RECEIVES], s->received, PATIENCE_MS));
    else
        check_equal(fi_cq_sread(s->node.cq, &(struct fi_cq_tagged_entry){0}, 1, NULL, PATIENCE_MS),
                    1);
    check_at_most(now_ms() - start, PATIENCE_MS - 1);
}

static void wake_partner(struct sleeper *s)
{
    post(&s->node, fi_tinject(s->node.ep, NULL, 0, s->node.peers[partner()], 0));
}

/* The delays spread the messages over the moments at which the other side spins, arms and sleeps.
 */
static void take_turns(struct sleeper *s, uint64_t wakes)
{
    uint64_t seed = job_seed + rank;
    for (uint64_t i = 0; i < wakes; i++) {
        if (i % 2 == (uint64_t)rank) {
            receive(s);
            continue;
        }
        uint64_t delay = random_below(&seed, USEC << random_below(&seed, 9));
        for (uint64_t end = clock_now() + delay; clock_now() < end;)
            continue;
        wake_partner(s);
    }
}

static void check_sleep_is_free(struct sleeper *s)
{
    pid_t sleeper = getpid();
    step("waiting for rank 1 to fall asleep");
    if (rank == 0) {
        hear(1, &sleeper, sizeof sleeper);
        await_sleep(sleeper);
        wake_partner(s);
    } else {
        tell(0, &sleeper, sizeof sleeper);
        receive(s);
    }
}

static void try_way(struct way way)
{
    const char *wakes = getenv("WEFT_TEST_WAKES");
    struct sleeper s;
    sleeper_open(&s, way);
    take_turns(&s, wakes ? strtoull(wakes, NULL, 0) : DEFAULT_WAKES);
    if (way.wait != FI_WAIT_YIELD)
        check_sleep_is_free(&s);
    leave(&s.node);
}

/* Each sleep has its own time-out, so the test's can leave room for millions. */
#define WAY(name, ...)                                        \
    TEST(wakes_##name, .on = SHM | TCP_IPV4, .seconds = 3600) \
    {                                                         \
        try_way((struct way){__VA_ARGS__});                   \
    }

WAY(queue_unspecified, .wait = FI_WAIT_UNSPEC)
WAY(queue_yielding, .wait = FI_WAIT_YIELD)
WAY(queue_descriptor, .wait = FI_WAIT_FD)
WAY(queue_descriptor_natively, .wait = FI_WAIT_FD, .native = true)
WAY(queue_list_natively, .wait = FI_WAIT_POLLFD, .native = true)
WAY(queue_condition, .wait = FI_WAIT_MUTEX_COND)
WAY(queue_condition_natively, .wait = FI_WAIT_MUTEX_COND, .native = true)
WAY(counter_unspecified, .wait = FI_WAIT_UNSPEC, .on_counter = true)
WAY(counter_yielding, .wait = FI_WAIT_YIELD, .on_counter = true)
WAY(counter_descriptor_natively, .wait = FI_WAIT_FD, .on_counter = true, .native = true)
WAY(counter_condition_natively, .wait = FI_WAIT_MUTEX_COND, .on_counter = true, .native = true)
WAY(set_unspecified, .wait = FI_WAIT_UNSPEC, .in_set = true)
WAY(set_descriptor, .wait = FI_WAIT_FD, .in_set = true, .on_counter = true)
WAY(set_descriptor_natively, .wait = FI_WAIT_FD, .in_set = true, .native = true)
WAY(set_list_natively, .wait = FI_WAIT_POLLFD, .in_set = true, .on_counter = true, .native = true)
WAY(set_condition, .wait = FI_WAIT_MUTEX_COND, .in_set = true)
WAY(set_condition_natively, .wait = FI_WAIT_MUTEX_COND, .in_set = true, .on_counter = true,
    .native = true)

TEST(a_descriptor_is_ready_only_while_there_is_work, .ranks = 2)
{
    for (int i = 0; i < 4; i++) {
        struct sleeper s;
        step("variant %d", i);
        sleeper_open(
            &s, (struct way){FI_WAIT_FD, .in_set = i & 1, .on_counter = i & 2, .native = true});
        take_turns(&s, 4);
        int stirrings = 0; /* acknowledgements may still come */
        while (has_arrived(&s), (void)fi_cntr_read(s.node.counters[SENDS]),
               !may_sleep(&s) || is_ready(s.fd, 10))
            check_at_most(++stirrings, 20);
        leave(&s.node);
    }
}

TEST(trywait_refuses_while_an_entry_is_unread, .ranks = 1, .on = ONCE)
{
    struct sleeper s;
    sleeper_open(&s, (struct way){.wait = FI_WAIT_FD, .native = true});
    start_send(&s.node, &s.request, rank, .flags = FI_COMPLETION);
    await_count(s.node.counters[SENDS], 1);
    check(!may_sleep(&s));
    check(!may_sleep(&s));
    await(&s.node, &s.request);
    leave(&s.node);
}

static void *signal_soon(void *queue)
{
    sleep_ms(10);
    check_ok(fi_cq_signal(queue));
    return NULL;
}

static void *add_soon(void *counter)
{
    sleep_ms(10);
    check_ok(fi_cntr_add(counter, 1));
    return NULL;
}

TEST(another_thread_ends_a_wait, .ranks = 1, .on = ONCE)
{
    static const enum fi_wait_obj kinds[] = {FI_WAIT_UNSPEC, FI_WAIT_FD, FI_WAIT_POLLFD,
                                             FI_WAIT_MUTEX_COND, FI_WAIT_YIELD};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        struct node node = join(COUNTED, .wait = kinds[i], .threading = FI_THREAD_SAFE);
        struct fi_cq_tagged_entry entry;
        pthread_t thread;
        step("wait object %d", kinds[i]);
        check_ok(pthread_create(&thread, NULL, signal_soon, node.cq));
        ssize_t answer = fi_cq_sread(node.cq, &entry, 1, NULL, -1);
        check(answer == -FI_EAGAIN || answer == -FI_ECANCELED);
        check_ok(pthread_join(thread, NULL));
        check_ok(pthread_create(&thread, NULL, add_soon, node.counters[SENDS]));
        check_ok(fi_cntr_wait(node.counters[SENDS], 1, -1));
        check_ok(pthread_join(thread, NULL));
        leave(&node);
    }
}

TEST(a_blocking_read_waits_for_its_threshold, .on = SHM | TCP_IPV4)
{
    enum { COUNT = 3 };
    struct node node = join(.wait = FI_WAIT_UNSPEC, .wait_condition = FI_CQ_COND_THRESHOLD);
    struct request requests[COUNT];
    struct fi_cq_tagged_entry entries[COUNT + 1];
    for (size_t i = 0; i < COUNT; i++) {
        if (rank == 0) {
            start_recv(&node, &requests[i], 1, .tag = 1);
        } else {
            sleep_ms(5);
            send_pattern(&node, 0, 0, 1);
        }
    }
    if (rank == 0)
        check_equal(fi_cq_sread(node.cq, entries, COUNT + 1, (void *)COUNT, -1), COUNT);
    leave(&node);
}

TEST(a_wait_set_times_out_and_outlives_its_members, .ranks = 1, .on = ONCE)
{
    static const enum fi_wait_obj kinds[] = {FI_WAIT_FD, FI_WAIT_POLLFD, FI_WAIT_MUTEX_COND};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        struct node node = join(COUNTED, .wait = kinds[i], .in_set = true);
        enum fi_wait_obj kind;
        check_ok(fi_control(&node.set->fid, FI_GETWAITOBJ, &kind));
        check_equal(kind, kinds[i]);
        check_equal(fi_wait(node.set, 5), -FI_ETIMEDOUT);
        check_equal(fi_close(&node.set->fid), -FI_EBUSY);
        leave(&node);
    }
}

static void await_only(struct fid_poll *set, const struct fid *member)
{
    void *contexts[COUNTED_KINDS];
    int count;
    while ((count = fi_poll(set, contexts, COUNT_OF(contexts))) == 0)
        continue;
    check_equal(count, 1);
    check(contexts[0] == member);
}

TEST(a_poll_set_names_the_members_with_news, .on = SHM | TCP_IPV4)
{
    struct node node = join(COUNTED);
    struct window window = window_of_zeros(&node, 1);
    struct fid *members[] = {&node.cq->fid, &node.counters[REMOTE_WRITES]->fid};
    struct fid_poll *set;
    struct request request;
    void *context;
    check_ok(fi_poll_open(node.domain, &(struct fi_poll_attr){0}, &set));
    for (size_t i = 0; i < COUNT_OF(members); i++) {
        members[i]->context = members[i];
        check_ok(fi_poll_add(set, members[i], 0));
    }
    check_equal(fi_poll(set, &context, 1), 0);
    barrier();
    if (rank == 0)
        start_add(&node, &request, window.places[1], window.words, NULL);
    await_only(set, members[rank]);
    if (rank == 0)
        await(&node, &request);
    check_equal(fi_poll(set, &context, 1), 0);
    for (size_t i = 0; i < COUNT_OF(members); i++)
        check_ok(fi_poll_del(set, members[i], 0));
    check_ok(fi_close(&set->fid));
    leave_window(&node, &window);
}
