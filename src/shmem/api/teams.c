/* The routines that split, destroy and describe teams. */
#include "shmem/teams.h"

/* ---- Splitting and destroying ---- */

static bool is_valid(struct triplet triplet, int parent_size)
{
    int64_t last = triplet.start + (int64_t)triplet.stride * ((int64_t)triplet.size - 1);
    return triplet.size > 0 && (triplet.stride != 0 || triplet.size == 1) && triplet.start >= 0 &&
           triplet.start < parent_size && last >= 0 && last < parent_size;
}

static void check_config(const char *routine, const shmem_team_config_t *config, long mask)
{
    if (mask != 0 && !config)
        fatal(routine, "config is null, but its mask (%#lx) is not 0", mask);
}

static int split(struct weft_shmem_team *parent, struct triplet triplet,
                 const shmem_team_config_t *config, long mask, shmem_team_t *handle)
{
    check_config(parent->group.routine, config, mask);
    if (!team_split(parent, triplet, handle))
        return -1;
    if (*handle && mask & SHMEM_TEAM_NUM_CONTEXTS)
        (*handle)->config.num_contexts = config->num_contexts;
    return 0;
}

ROUTINE(int, shmem_team_split_strided, shmem_team_t parent_team, int start, int stride, int size,
        const shmem_team_config_t *config, long config_mask, shmem_team_t *new_team)
{
    struct weft_shmem_team *parent = team_of(THIS_ROUTINE, parent_team);
    struct triplet triplet = {start, stride, size};
    *new_team = SHMEM_TEAM_INVALID;
    if (!parent || !is_valid(triplet, parent->group.size))
        return -1;
    group_enter(&parent->group, THIS_ROUTINE);
    return split(parent, triplet, config, config_mask, new_team);
}

ROUTINE(int, shmem_team_split_2d, shmem_team_t parent_team, int xrange,
        const shmem_team_config_t *xaxis_config, long xaxis_mask, shmem_team_t *xaxis_team,
        const shmem_team_config_t *yaxis_config, long yaxis_mask, shmem_team_t *yaxis_team)
{
    struct weft_shmem_team *parent = team_of(THIS_ROUTINE, parent_team);
    *xaxis_team = *yaxis_team = SHMEM_TEAM_INVALID;
    if (!parent || xrange < 1)
        return -1;
    const struct group *all = group_enter(&parent->group, THIS_ROUTINE);
    int width = xrange < all->size ? xrange : all->size;
    int x = all->me % width;
    int row_start = all->me - x;
    struct triplet row = {row_start, 1, (int)min_u64(width, all->size - row_start)};
    struct triplet column = {x, width, (int)divide_up(all->size - x, width)};
    if (split(parent, row, xaxis_config, xaxis_mask, xaxis_team) < 0)
        return -1;
    if (split(parent, column, yaxis_config, yaxis_mask, yaxis_team) == 0)
        return 0;
    if (*xaxis_team)
        team_destroy(*xaxis_team);
    *xaxis_team = SHMEM_TEAM_INVALID;
    return -1;
}

ROUTINE(void, shmem_team_destroy, shmem_team_t team)
{
    if (team == SHMEM_TEAM_INVALID)
        return;
    if (team == SHMEM_TEAM_WORLD || team == SHMEM_TEAM_SHARED)
        fatal(THIS_ROUTINE, "team is predefined, and cannot be destroyed");
    struct weft_shmem_team *found = team_of(THIS_ROUTINE, team);
    if (!list_empty(&found->contexts))
        quiet(THIS_ROUTINE);
    team_destroy(found);
}

/* ---- Queries ---- */

static int world_pe(const struct weft_shmem_team *team, int rank)
{
    return team && rank >= 0 && rank < team->group.size ? team->group.pes[rank] : -1;
}

ROUTINE(int, shmem_team_my_pe, shmem_team_t team)
{
    const struct weft_shmem_team *found = team_of(THIS_ROUTINE, team);
    return found ? found->group.me : -1;
}

ROUTINE(int, shmem_team_n_pes, shmem_team_t team)
{
    const struct weft_shmem_team *found = team_of(THIS_ROUTINE, team);
    return found ? found->group.size : -1;
}

ROUTINE(int, shmem_team_get_config, shmem_team_t team, long config_mask,
        shmem_team_config_t *config)
{
    const struct weft_shmem_team *found = team_of(THIS_ROUTINE, team);
    if (!found)
        return -1;
    check_config(THIS_ROUTINE, config, config_mask);
    if (config_mask & SHMEM_TEAM_NUM_CONTEXTS)
        config->num_contexts = found->config.num_contexts;
    return 0;
}

ROUTINE(int, shmem_team_translate_pe, shmem_team_t src_team, int src_pe, shmem_team_t dest_team)
{
    int pe = world_pe(team_of(THIS_ROUTINE, src_team), src_pe);
    const struct weft_shmem_team *dest = team_of(THIS_ROUTINE, dest_team);
    if (dest_team == SHMEM_TEAM_WORLD)
        return pe;
    return dest ? rank_of(dest->group.pes, dest->group.size, pe) : -1;
}

ROUTINE(void *, shmem_team_ptr, shmem_team_t team, const void *dest, int pe)
{
    return symmetric_pointer(dest, world_pe(team_of(THIS_ROUTINE, team), pe));
}
