/* A team: a group with a slot of scratch memory, which has the same number on all of its PEs. */
#pragma once

#include "base/list.h"
#include "shmem/export.h"
#include "shmem/group.h"

struct weft_shmem_team {
    struct group group; /* the team owns its `pes` */
    int slot;
    shmem_team_config_t config;
    struct list contexts; /* contexts.c guards it */
    struct link links[LINK_COUNT];
};

/* Null for SHMEM_TEAM_INVALID. A team that has been destroyed ends the job. */
struct weft_shmem_team *team_of(const char *routine, shmem_team_t handle);

/* For a collective, which needs a team. */
struct group *team_enter(const char *routine, shmem_team_t handle);

/* contexts.c */
void contexts_destroy(struct weft_shmem_team *team);
