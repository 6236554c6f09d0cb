#include "provider/poll_set.h"

#include "provider/cntr.h"
#include "provider/cq.h"
#include "provider/refuse.h"

#include <stdlib.h>

struct poll_set {
    struct fid_poll fid;
    struct domain *domain;
    struct list members;
};

struct member {
    struct list link;
    struct fid *fid;
    size_t *bindings;
    uint64_t events_seen; /* of a counter */
};

static struct poll_set *set_of(struct fid *fid)
{
    return CONTAINER_OF(fid, struct poll_set, fid.fid);
}

static bool take_news(struct member *member)
{
    if (member->fid->fclass == FI_CLASS_CQ)
        return !list_empty(&CONTAINER_OF(member->fid, struct cq, fid.fid)->finished);
    uint64_t seen = member->events_seen;
    member->events_seen = CONTAINER_OF(member->fid, struct cntr, fid.fid)->events;
    return member->events_seen != seen;
}

/* Those reported go to the back, so that a short array starves none. */
static int collect(struct poll_set *set, void **contexts, int room)
{
    struct list reported;
    list_init(&reported);
    int count = 0;
    list_for_each_safe (at, &set->members) {
        struct member *member = CONTAINER_OF(at, struct member, link);
        if (count < room && take_news(member)) {
            contexts[count++] = member->fid->context;
            list_remove(at);
            list_append(&reported, at);
        }
    }
    list_splice(&set->members, &reported);
    return count;
}

struct reading {
    struct poll_set *set;
    void **contexts;
    int room, count;
};

static bool read_contexts(void *context)
{
    struct reading *reading = context;
    reading->count = collect(reading->set, reading->contexts, reading->room);
    return reading->count > 0;
}

static int set_poll(struct fid_poll *fid, void **contexts, int room)
{
    struct poll_set *set = set_of(&fid->fid);
    struct worker *worker = set->domain->worker;
    if (room < 0 || (room > 0 && !contexts))
        return -FI_EINVAL;
    struct reading reading = {set, contexts, room, 0};
    worker_lock(worker);
    worker_wait(worker, read_contexts, &reading);
    return reading.count;
}

/* ---- Members ---- */

static struct member *find(const struct poll_set *set, const struct fid *object)
{
    list_for_each (at, &set->members)
        if (CONTAINER_OF(at, struct member, link)->fid == object)
            return CONTAINER_OF(at, struct member, link);
    return NULL;
}

static int add_member(struct poll_set *set, struct fid *object)
{
    struct member entry = {.fid = object};
    const struct domain *domain;
    if (object->fclass == FI_CLASS_CQ) {
        struct cq *cq = CONTAINER_OF(object, struct cq, fid.fid);
        domain = cq->domain;
        entry.bindings = &cq->bindings;
    } else if (object->fclass == FI_CLASS_CNTR) {
        struct cntr *cntr = CONTAINER_OF(object, struct cntr, fid.fid);
        domain = cntr->domain;
        entry.bindings = &cntr->bindings;
    } else {
        return -FI_EINVAL;
    }
    if (domain != set->domain)
        return -FI_EDOMAIN;
    if (find(set, object))
        return -FI_EALREADY;
    struct member *member = malloc(sizeof *member);
    if (!member)
        return -FI_ENOMEM;
    *member = entry;
    ++*member->bindings;
    list_append(&set->members, &member->link);
    return 0;
}

static int remove_member(struct poll_set *set, struct fid *object)
{
    struct member *member = find(set, object);
    if (!member)
        return -FI_EINVAL;
    --*member->bindings;
    list_remove(&member->link);
    free(member);
    return 0;
}

static int change_members(struct poll_set *set, struct fid *object, uint64_t flags,
                          int (*change)(struct poll_set *set, struct fid *object))
{
    if (!object)
        return -FI_EINVAL;
    if (flags)
        return -FI_EBADFLAGS;
    worker_lock_for_control(set->domain->worker);
    int error = change(set, object);
    worker_unlock_for_control(set->domain->worker);
    return error;
}

static int set_add(struct fid_poll *fid, struct fid *object, uint64_t flags)
{
    return change_members(set_of(&fid->fid), object, flags, add_member);
}

static int set_del(struct fid_poll *fid, struct fid *object, uint64_t flags)
{
    struct poll_set *set = set_of(&fid->fid);
    if (worker_is_inherited(set->domain->worker))
        return 0;
    return change_members(set, object, flags, remove_member);
}

/* ---- Opening and closing ---- */

static int set_retire(struct fid *fid)
{
    return list_empty(&set_of(fid)->members) ? 0 : -FI_EBUSY;
}

static int set_close(struct fid *fid)
{
    return domain_close_child(set_of(fid)->domain, fid, set_retire);
}

static struct fi_ops set_fid_ops = FID_OPS(set_close, UNSUPPORTED, UNSUPPORTED);

static struct fi_ops_poll set_ops = {
    .size = sizeof(struct fi_ops_poll),
    .poll = set_poll,
    .poll_add = set_add,
    .poll_del = set_del,
};

int poll_set_open(struct fid_domain *domain, struct fi_poll_attr *attr, struct fid_poll **opened)
{
    if (!opened)
        return -FI_EINVAL;
    if (attr && attr->flags)
        return -FI_EBADFLAGS;
    struct poll_set *set = malloc(sizeof *set);
    if (!set)
        return -FI_ENOMEM;
    set->fid = (struct fid_poll){{FI_CLASS_POLL, NULL, &set_fid_ops}, &set_ops};
    set->domain = domain_of(domain);
    list_init(&set->members);
    domain_adopt(set->domain);
    *opened = &set->fid;
    return 0;
}
