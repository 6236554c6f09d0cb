#include "shmem/teams.h"

#include "base/map.h"
#include "shmem/collectives.h"

enum { TEAMS_MAX = 512 };
enum { WORLD_SLOT, SHARED_SLOT, NO_SLOT = -1 };

static struct weft_shmem_team teams[TEAMS_MAX];
static atomic_bool is_taken[TEAMS_MAX];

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

static struct weft_shmem_team *team_create(int slot, struct group group)
{
    struct weft_shmem_team *team = &teams[slot];
    *team = (struct weft_shmem_team){.group = group};
    list_init(&team->contexts);
    return team;
}

void team_destroy(struct weft_shmem_team *team)
{
    contexts_destroy(team);
    group_close(&team->group);
    is_taken[team - teams] = false;
}

static uint64_t predefined_context(int slot)
{
    return hash_u64(~(uint64_t)slot);
}

const char *team_name(uint64_t context)
{
    if (context == predefined_context(WORLD_SLOT))
        return "SHMEM_TEAM_WORLD";
    return context == predefined_context(SHARED_SLOT) ? "SHMEM_TEAM_SHARED"
                                                      : "a team or active set";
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
    team_create(slot, group_open(routine, pes, size, predefined_context(slot)));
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
    active_sets_close();
}

/* ---- Splitting ---- */

static int claim_slot(void)
{
    for (int slot = 0; slot < TEAMS_MAX; slot++)
        if (!is_taken[slot] && !atomic_exchange(&is_taken[slot], true))
            return slot;
    return NO_SLOT;
}

static bool holds_for_all(const struct group *group, bool holds)
{
    struct operand vote = {.block = block_at(&holds, sizeof holds)};
    struct coll_call call = {.kind = COLL_ALLREDUCE, .source = vote, .dest = vote};
    reduction_init(&call.reduction, ATOMIC_LAND, TYPE_UINT8);
    group_run(group, &call);
    return holds;
}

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
    int slot = joins ? claim_slot() : NO_SLOT;
    uint64_t context = hash_u64(parent->group.context + ++parent->splits);
    *handle = SHMEM_TEAM_INVALID;
    if (!holds_for_all(&parent->group, !joins || slot != NO_SLOT)) {
        if (slot != NO_SLOT)
            is_taken[slot] = false;
        return false;
    }
    if (!joins)
        return true;
    int *pes = collective_memory(routine, (size_t)triplet.size, sizeof *pes);
    for (int rank = 0; rank < triplet.size; rank++)
        pes[rank] = parent->group.pes[triplet.start + rank * triplet.stride];
    *handle = team_create(slot, group_open(routine, pes, triplet.size, context));
    return true;
}
