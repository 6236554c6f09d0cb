#include "shmem/teams.h"

#include "base/map.h"
#include "shmem/collectives.h"

#include <stdlib.h>

enum { TEAMS_MAX = 512, WORD_BITS = 64, SLOT_WORDS = TEAMS_MAX / WORD_BITS };
enum { WORLD_SLOT, SHARED_SLOT, NO_SLOT = -1 };

/* The symmetric memory of one slot. */
struct slot {
    struct team_scratch scratch;
    uint64_t ballot[SLOT_WORDS]; /* for this team's splits */
};

_Static_assert(TEAMS_MAX * sizeof(struct slot) <= SCRATCH_SIZE, "the slots must fit");

static struct weft_shmem_team teams[TEAMS_MAX];
static atomic_bool is_taken[TEAMS_MAX];

static struct slot *slot_memory(int slot)
{
    return (struct slot *)job.heap + slot;
}

struct weft_shmem_team *team_of(const char *routine, shmem_team_t handle)
{
    require_init(routine);
    if (handle == SHMEM_TEAM_WORLD)
        return &teams[WORLD_SLOT];
    if (handle == SHMEM_TEAM_SHARED)
        return &teams[SHARED_SLOT];
    if (handle == SHMEM_TEAM_INVALID)
        return NULL;
    size_t offset = (uintptr_t)handle - (uintptr_t)teams;
    if (offset >= sizeof teams || offset % sizeof *teams != 0 || handle->group.size == 0)
        fatal(routine, "team (%p) has been destroyed, or never was a team", (void *)handle);
    return handle;
}

struct group *team_enter(const char *routine, shmem_team_t handle)
{
    struct weft_shmem_team *team = team_of(routine, handle);
    if (unlikely(!team))
        fatal(routine, "team is SHMEM_TEAM_INVALID");
    return group_enter(&team->group, routine);
}

/* ---- Creating and destroying ---- */

int rank_of(const int *pes, int size, int pe)
{
    for (int rank = 0; rank < size; rank++)
        if (pes[rank] == pe)
            return rank;
    return -1;
}

static struct weft_shmem_team *team_create(const char *routine, int slot, const int *pes, int size)
{
    struct weft_shmem_team *team = &teams[slot];
    *team = (struct weft_shmem_team){
        .group = group_arrange(routine, pes, size, rank_of(pes, size, job.me)), .slot = slot};
    group_use_scratch(&team->group, team->links, &slot_memory(slot)->scratch);
    list_init(&team->contexts);
    return team;
}

/* This needs no sync: the slot is not used again until every PE of a new team has it free. */
void team_destroy(struct weft_shmem_team *team)
{
    contexts_destroy(team);
    links_retire(team->links, &slot_memory(team->slot)->scratch);
    group_free(&team->group);
    free((void *)team->group.pes);
    team->group = (struct group){0};
    is_taken[team->slot] = false;
}

static void create_predefined(int slot)
{
    static const char routine[] = "shmem_init";
    int *pes = collective_memory(routine, (size_t)job.count, sizeof *pes);
    int size = 0;
    for (int pe = 0; pe < job.count; pe++)
        if (slot == WORLD_SLOT || job.domains[pe] == job.domains[job.me])
            pes[size++] = pe;
    is_taken[slot] = true;
    team_create(routine, slot, pes, size);
}

void teams_start(void)
{
    create_predefined(WORLD_SLOT);
    create_predefined(SHARED_SLOT);
}

void teams_finish(void)
{
    for (int slot = 0; slot < TEAMS_MAX; slot++)
        if (is_taken[slot])
            team_destroy(&teams[slot]);
}

/* ---- Agreeing on a slot ---- */

static void intersect(void *restrict into, const void *restrict from, size_t size)
{
    for (size_t i = 0; i < size / sizeof(uint64_t); i++)
        ((uint64_t *)into)[i] &= ((const uint64_t *)from)[i];
}

static void vote(struct weft_shmem_team *parent, size_t words)
{
    uint64_t *ballot = slot_memory(parent->slot)->ballot;
    group_reduce(&parent->group, (struct operands){ballot, ballot, words, sizeof *ballot},
                 intersect);
}

static int find_common_slot(struct weft_shmem_team *parent, bool joins, uint64_t first)
{
    uint64_t *ballot = slot_memory(parent->slot)->ballot;
    memset(ballot, 0, SLOT_WORDS * sizeof *ballot);
    for (int slot = 0; slot < TEAMS_MAX; slot++)
        ballot[slot / WORD_BITS] |= (uint64_t)(!joins || !is_taken[slot]) << slot % WORD_BITS;
    vote(parent, SLOT_WORDS);
    for (int i = 0; i < TEAMS_MAX; i++) {
        int slot = (int)((first + (uint64_t)i) % TEAMS_MAX);
        if (ballot[slot / WORD_BITS] >> slot % WORD_BITS & 1)
            return slot;
    }
    return NO_SLOT;
}

/* Another thread may be splitting another team and go for the same slot. Whoever loses it on any PE
 * tries again, from a place that depends on the parent, so that the two do not meet again. */
static int claim_slot(struct weft_shmem_team *parent, bool joins)
{
    uint64_t *all_have_it = slot_memory(parent->slot)->ballot;
    for (uint64_t attempt = 0;; attempt++) {
        uint64_t first = attempt > 0 ? hash_u64(attempt * TEAMS_MAX + (uint64_t)parent->slot) : 0;
        int slot = find_common_slot(parent, joins, first);
        if (slot == NO_SLOT)
            return NO_SLOT;
        bool has_it = joins && !atomic_exchange(&is_taken[slot], true);
        *all_have_it = has_it || !joins;
        vote(parent, 1);
        if (*all_have_it)
            return slot;
        if (has_it)
            is_taken[slot] = false;
    }
}

/* ---- Splitting ---- */

static bool contains(struct triplet triplet, int rank)
{
    int distance = rank - triplet.start;
    if (triplet.size == 1)
        return distance == 0;
    int index = distance / triplet.stride;
    return distance % triplet.stride == 0 && index >= 0 && index < triplet.size;
}

bool team_split(struct weft_shmem_team *parent, struct triplet triplet, shmem_team_t *handle)
{
    const char *routine = parent->group.routine;
    bool joins = contains(triplet, parent->group.me);
    int slot = claim_slot(parent, joins);
    *handle = SHMEM_TEAM_INVALID;
    if (slot == NO_SLOT)
        return false;
    if (!joins)
        return true;
    int *pes = collective_memory(routine, (size_t)triplet.size, sizeof *pes);
    for (int rank = 0; rank < triplet.size; rank++)
        pes[rank] = parent->group.pes[triplet.start + rank * triplet.stride];
    *handle = team_create(routine, slot, pes, triplet.size);
    return true;
}
