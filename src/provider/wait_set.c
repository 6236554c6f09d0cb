#include "provider/wait_set.h"

#include "provider/cntr.h"
#include "provider/cq.h"
#include "provider/eq.h"
#include "provider/refuse.h"

#include <stdlib.h>

struct wait_set {
    struct fid_wait fid;
    struct fabric *fabric;
    struct bell bell;
    pthread_mutex_t lock; /* of `members`, and taken before any worker's */
    struct list members;  /* those of one worker are neighbours */
};

enum intent { TO_SPIN, TO_SLEEP };

/* What a look at some queues and counters has found. */
struct findings {
    bool news;
    uint64_t poll_by; /* NEVER, unless a worker has no helper to make progress during a sleep */
};

static struct wait_set *set_of(struct fid *fid)
{
    return CONTAINER_OF(fid, struct wait_set, fid.fid);
}

static struct wait *member_at(struct list *link)
{
    return CONTAINER_OF(link, struct wait, link);
}

/* ---- Members ---- */

int wait_set_join(struct fid_wait *fid, const struct fabric *fabric, struct wait *member)
{
    if (!fid || fid->fid.fclass != FI_CLASS_WAIT || set_of(&fid->fid)->fabric != fabric)
        return -FI_EINVAL;
    struct wait_set *set = set_of(&fid->fid);
    member->set = set;
    member->bell = &set->bell;
    pthread_mutex_lock(&set->lock);
    struct list *next = set->members.next;
    while (next != &set->members && member_at(next)->worker != member->worker)
        next = next->next;
    list_append(next, &member->link);
    pthread_mutex_unlock(&set->lock);
    return 0;
}

void wait_set_leave(struct wait *member)
{
    pthread_mutex_lock(&member->set->lock);
    list_remove(&member->link);
    pthread_mutex_unlock(&member->set->lock);
}

/* ---- Looking for news ---- */

static void attend(struct worker *worker, enum intent intent, struct findings *findings)
{
    if (intent == TO_SPIN)
        worker_progress(worker);
    else
        findings->poll_by = min_u64(findings->poll_by, worker_hand_over(worker));
}

/* Each worker is locked once: taking its lock again would call its helper off. */
static struct findings look_at_set(struct wait_set *set, enum intent intent)
{
    struct findings findings = {.poll_by = NEVER};
    pthread_mutex_lock(&set->lock);
    for (struct list *at = set->members.next; at != &set->members;) {
        struct worker *worker = member_at(at)->worker;
        if (!worker) {
            at = at->next;
            continue;
        }
        worker_lock_for_control(worker);
        attend(worker, intent, &findings);
        for (; at != &set->members && member_at(at)->worker == worker; at = at->next)
            findings.news |= wait_take_change(member_at(at));
        worker_unlock_for_control(worker);
    }
    pthread_mutex_unlock(&set->lock);
    findings.news |= bell_hear(&set->bell);
    return findings;
}

static struct findings look_before_sleep(struct wait *wait)
{
    struct findings findings = {.poll_by = NEVER};
    if (wait->worker) {
        worker_lock_for_control(wait->worker);
        if (wait->is_counter || !wait->raised)
            attend(wait->worker, TO_SLEEP, &findings);
        findings.news = wait_take_change(wait);
        worker_unlock_for_control(wait->worker);
    }
    findings.news |= bell_hear(wait->bell);
    return findings;
}

/* ---- fi_trywait ---- */

static struct wait *wait_of(struct fid *fid)
{
    switch (fid->fclass) {
    case FI_CLASS_CQ:
        return &CONTAINER_OF(fid, struct cq, fid.fid)->wait;
    case FI_CLASS_CNTR:
        return &CONTAINER_OF(fid, struct cntr, fid.fid)->wait;
    case FI_CLASS_EQ:
        return &CONTAINER_OF(fid, struct eq, fid.fid)->wait;
    default:
        return NULL;
    }
}

static const struct bell *bell_of(struct fid *fid)
{
    if (!fid)
        return NULL;
    if (fid->fclass == FI_CLASS_WAIT)
        return &set_of(fid)->bell;
    return wait_of(fid) ? wait_of(fid)->bell : NULL;
}

static bool is_safe_to_sleep(struct fid *fid)
{
    struct wait_set *set = fid->fclass == FI_CLASS_WAIT ? set_of(fid) : wait_of(fid)->set;
    struct findings findings = set ? look_at_set(set, TO_SLEEP) : look_before_sleep(wait_of(fid));
    return !findings.news && findings.poll_by == NEVER;
}

int try_wait(struct fid_fabric *fabric, struct fid **fids, int count)
{
    (void)fabric;
    if (count < 0 || (count > 0 && !fids))
        return -FI_EINVAL;
    for (int i = 0; i < count; i++)
        if (!bell_of(fids[i]) || bell_of(fids[i])->kind != bell_of(fids[0])->kind)
            return -FI_EINVAL;
    bool safe = true;
    for (int i = 0; i < count; i++)
        safe &= is_safe_to_sleep(fids[i]);
    return safe ? 0 : -FI_EAGAIN;
}

/* ---- fi_wait ---- */

static int set_wait(struct fid_wait *fid, int timeout)
{
    struct wait_set *set = set_of(&fid->fid);
    bool yields = set->bell.kind == FI_WAIT_YIELD;
    uint64_t deadline = wait_deadline(timeout);
    uint64_t now = clock_now();
    for (uint64_t spin_end = now + tuning.spin_time;;) {
        enum intent intent = yields || now < spin_end ? TO_SPIN : TO_SLEEP;
        struct findings findings = look_at_set(set, intent);
        if (findings.news)
            return 0;
        if (intent == TO_SLEEP || yields) {
            int error = bell_sleep(&set->bell, min_u64(deadline, findings.poll_by));
            if (error && error != -FI_EINTR)
                return error;
        }
        if ((now = clock_now()) >= deadline)
            return look_at_set(set, TO_SPIN).news ? 0 : -FI_ETIMEDOUT;
    }
}

/* ---- Opening and closing ---- */

static int set_control(struct fid *fid, int command, void *argument)
{
    return bell_control(&set_of(fid)->bell, command, argument);
}

static int set_close(struct fid *fid)
{
    struct wait_set *set = set_of(fid);
    if (fabric_is_inherited(set->fabric))
        return 0;
    pthread_mutex_lock(&set->lock);
    bool busy = !list_empty(&set->members);
    pthread_mutex_unlock(&set->lock);
    if (busy)
        return -FI_EBUSY;
    bell_close(&set->bell);
    pthread_mutex_destroy(&set->lock);
    atomic_fetch_sub(&set->fabric->children, 1);
    free(set);
    return 0;
}

static struct fi_ops set_fid_ops = FID_OPS(set_close, UNSUPPORTED, set_control);
static struct fi_ops_wait set_ops = {.size = sizeof(struct fi_ops_wait), .wait = set_wait};

int wait_set_open(struct fid_fabric *fabric, struct fi_wait_attr *attr, struct fid_wait **opened)
{
    if (!attr || !opened)
        return -FI_EINVAL;
    if (attr->flags)
        return -FI_EBADFLAGS;
    struct wait_set *set = calloc(1, sizeof *set);
    if (!set)
        return -FI_ENOMEM;
    int error = bell_open(&set->bell, attr->wait_obj);
    if (error) {
        free(set);
        return error;
    }
    set->fid = (struct fid_wait){{FI_CLASS_WAIT, NULL, &set_fid_ops}, &set_ops};
    set->fabric = fabric_of(fabric);
    pthread_mutex_init(&set->lock, NULL);
    list_init(&set->members);
    atomic_fetch_add(&set->fabric->children, 1);
    *opened = &set->fid;
    return 0;
}
