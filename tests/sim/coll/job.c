#include "job.h"

#include "base/map.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct job job;

/* An unmatched send, receive or put. */
struct parcel {
    struct list link;
    int from;
    struct step step;
    struct rank *waiter; /* or null */
    unsigned depth;
    char copy[];
};

uint64_t draw(uint64_t bound)
{
    return hash_u64(++job.random) % bound;
}

void job_fail(const char *what, int line)
{
    fprintf(stderr, "seed %llu, kind %d, %d ranks, medium %d: line %d: not true: %s\n",
            (unsigned long long)job.seed, job.ranks[0].call.kind, job.size, job.medium, line, what);
    exit(EXIT_FAILURE);
}

void *allocate(size_t size)
{
    void *memory = calloc(1, size + 1);
    CHECK(memory);
    return memory;
}

static int number_of(const struct rank *rank)
{
    return (int)(rank - job.ranks);
}

static struct rank *neighbour(const struct rank *rank, int local)
{
    const struct placement *placement = &rank->placements->by_host;
    CHECK(local >= 0 && local < placement->locals);
    return &job.ranks[rank_at(placement, placement->host, local)];
}

static struct parcel *parcel_new(int from, struct step step, size_t room)
{
    struct parcel *parcel = allocate(sizeof *parcel + room);
    *parcel = (struct parcel){.from = from, .step = step};
    return parcel;
}

static struct parcel *first_from(struct list *parcels, int from)
{
    list_for_each (link, parcels)
        if (CONTAINER_OF(link, struct parcel, link)->from == from)
            return CONTAINER_OF(link, struct parcel, link);
    return NULL;
}

static void parcel_end(struct parcel *parcel)
{
    if (parcel->waiter)
        parcel->waiter->pending--;
    list_remove(&parcel->link);
    free(parcel);
}

static void move(void *to, const void *from, size_t size)
{
    if (size > 0)
        memmove(to, from, size);
}

/* ---- Messages ---- */

static void match(struct rank *receiver, int from)
{
    struct parcel *send = first_from(&receiver->sends, from);
    struct parcel *receive = first_from(&receiver->receives, from);
    if (!send || !receive)
        return;
    size_t size = send->step.block.size;
    CHECK(size == receive->step.block.size);
    move(address_of(receive->step.block), address_of(send->step.block), size);
    uint64_t source = job.hosts[from], dest = job.hosts[number_of(receiver)];
    job.sent[source] += source != dest ? size : 0;
    job.received[dest] += source != dest ? size : 0;
    receiver->arriving = max_u64(receiver->arriving, send->depth + (source != dest));
    parcel_end(send);
    parcel_end(receive);
}

static void send_to(struct rank *rank, struct rank *to, struct step step)
{
    CHECK(to != rank && to >= job.ranks && to < job.ranks + job.size);
    bool is_short = step.block.size <= SHORT_MAX;
    struct parcel *send = parcel_new(number_of(rank), step, is_short ? step.block.size : 0);
    send->depth = rank->depth;
    if (is_short) {
        move(send->copy, address_of(step.block), step.block.size);
        send->step.block.place = place_at(send->copy);
    }
    if (!is_short || draw(2)) { /* a short one, too, may have to wait for credit */
        send->waiter = rank;
        rank->pending++;
    }
    list_append(&to->sends, &send->link);
    match(to, number_of(rank));
}

static void receive_from(struct rank *rank, int from, struct step step)
{
    struct parcel *receive = parcel_new(from, step, 0);
    receive->waiter = rank;
    rank->pending++;
    list_append(&rank->receives, &receive->link);
    match(rank, from);
}

static bool has_waited(struct rank *rank)
{
    if (rank->pending == 0)
        rank->depth = max_u64(rank->depth, rank->arriving);
    return rank->pending == 0;
}

/* ---- Beats ---- */

static bool contains(struct block whole, struct block part)
{
    return part.place.at - whole.place.at < whole.size;
}

static bool claim_slot(struct rank *rank, const struct step *put)
{
    struct sim_slot *slot = &rank->slots[put->beat % SIM_SLOTS];
    if (slot->bytes && slot->beat == put->beat) {
        CHECK(put[-1].kind == STEP_PUT && put[-1].extent == put->extent);
    } else {
        for (int reader = slot->first; reader < slot->end; reader++)
            if (neighbour(rank, reader) != rank && neighbour(rank, reader)->passed <= slot->beat)
                return false;
        free(slot->bytes);
        *slot = (struct sim_slot){put->beat, put->peer, put->peer, allocate(put->extent)};
    }
    slot->first = (int)min_u64(slot->first, put->peer);
    slot->end = (int)max_u64(slot->end, put->peer + put->readers);
    return true;
}

static bool put(struct rank *rank, const struct step *step)
{
    CHECK(step->offset + step->block.size <= step->extent && step->extent <= BEAT_MAX);
    struct step posted = *step;
    if (job.medium != MESSAGES && !claim_slot(rank, step))
        return false;
    bool is_lent = job.medium == LENDING && step->block.size > SHORT_MAX &&
                   (contains(rank->source, step->block) || contains(rank->dest, step->block));
    if (job.medium != MESSAGES && !is_lent) {
        posted.block.place = place_at(rank->slots[step->beat % SIM_SLOTS].bytes + step->offset);
        move(address_of(posted.block), address_of(step->block), step->block.size);
    }
    for (int local = step->peer; local < step->peer + step->readers; local++) {
        struct rank *reader = neighbour(rank, local);
        if (reader != rank && job.medium == MESSAGES) {
            send_to(rank, reader, posted);
        } else if (reader != rank) {
            struct parcel *parcel = parcel_new(number_of(rank), posted, 0);
            parcel->depth = rank->depth;
            list_append(&reader->puts, &parcel->link);
        }
    }
    return true;
}

static void deliver(struct rank *rank, const struct step *take, const void *bytes)
{
    const struct reduction *reduction = &rank->call.reduction;
    if (!take->left)
        move(address_of(take->block), bytes, take->block.size);
    else if (take->block.size > 0)
        reduction->apply(reduction, address_of(take->block), take->left, bytes, take->block.size);
}

static bool take_by_message(struct rank *rank, const struct step *take, int from)
{
    if (!rank->bounce) {
        rank->bounce = allocate(take->block.size);
        receive_from(rank, from, (struct step){.block = block_at(rank->bounce, take->block.size)});
    }
    if (first_from(&rank->receives, from))
        return false;
    deliver(rank, take, rank->bounce);
    free(rank->bounce);
    rank->bounce = NULL;
    return true;
}

static bool take(struct rank *rank, const struct step *step)
{
    int from = number_of(neighbour(rank, step->peer));
    CHECK(step->beat >= rank->passed);
    if (job.medium == MESSAGES)
        return take_by_message(rank, step, from);
    struct parcel *parcel = first_from(&rank->puts, from);
    if (!parcel)
        return false;
    CHECK(parcel->step.beat == step->beat && parcel->step.offset == step->offset &&
          parcel->step.block.size == step->block.size);
    deliver(rank, step, address_of(parcel->step.block));
    rank->depth = max_u64(rank->depth, parcel->depth);
    parcel_end(parcel);
    return true;
}

/* ---- Ranks ---- */

static bool take_step(struct rank *rank, const struct step *step)
{
    const struct reduction *reduction = &rank->call.reduction;
    switch (step->kind) {
    case STEP_SEND:
        send_to(rank, &job.ranks[step->peer], *step);
        break;
    case STEP_RECEIVE:
        receive_from(rank, step->peer, *step);
        break;
    case STEP_WAIT:
        return has_waited(rank);
    case STEP_COPY:
        move(address_of(step->block), (const void *)step->from.at, step->block.size);
        break;
    case STEP_REDUCE:
        reduction->apply(reduction, address_of(step->block), step->left, step->right,
                         step->block.size);
        break;
    case STEP_PUT:
        return put(rank, step);
    case STEP_TAKE:
        return take(rank, step);
    case STEP_PASS:
        rank->passed = step->beat;
        break;
    }
    return true;
}

/* Returns whether it got anywhere. */
static bool advance(struct rank *rank)
{
    struct plan *plan = &rank->plan;
    size_t taken = 0;
    for (size_t most = draw(4) ? SIZE_MAX : 1 + draw(8); taken < most && !rank->is_done; taken++) {
        if (rank->next < plan->count ? !take_step(rank, &plan->steps[rank->next])
                                     : !has_waited(rank))
            break;
        if (rank->next++ < plan->count)
            continue;
        rank->is_done = !rank->has_more;
        rank->next = 0;
        rank->has_more = rank->has_more && plan_next_round(plan);
        CHECK(!plan->is_out_of_memory);
    }
    return taken > 0;
}

static void rank_start(struct rank *rank)
{
    CHECK(rank->placements = placements_new(job.hosts, job.size, number_of(rank)));
    plan_begin(&rank->plan, &rank->call, rank->placements);
    list_init(&rank->sends);
    list_init(&rank->receives);
    list_init(&rank->puts);
    rank->has_more = true;
}

static void rank_finish(struct rank *rank)
{
    plan_trim(&rank->plan, 0);
    free(rank->placements);
    for (size_t i = 0; i < SIM_SLOTS; i++)
        free(rank->slots[i].bytes);
}

void job_run(void)
{
    for (int i = 0; i < job.size; i++)
        rank_start(&job.ranks[i]);
    for (bool active = true; active;) {
        active = false;
        int first = (int)draw(job.size), direction = draw(2) ? 1 : -1;
        for (int i = 0; i < job.size; i++)
            active |= advance(&job.ranks[ring_ahead(first, direction * i, job.size)]);
    }
    for (struct rank *rank = job.ranks; rank < job.ranks + job.size; rank++) {
        CHECK(rank->is_done);
        CHECK(list_empty(&rank->sends) && list_empty(&rank->puts));
        CHECK(rank->plan.beats == neighbour(rank, 0)->plan.beats);
    }
    for (int i = 0; i < job.size; i++)
        rank_finish(&job.ranks[i]);
}
