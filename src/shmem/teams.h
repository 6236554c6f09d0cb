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

/* The ranks start, start + stride and so on, of a parent team. */
struct triplet {
    int start, stride, size;
};

/* A collective of the parent, which must have been entered. False if its PEs have no free slot in
 * common. A PE outside the triplet gets SHMEM_TEAM_INVALID. PEs may give different triplets, if
 * those do not overlap: their teams share the slot's number. */
bool team_split(struct weft_shmem_team *parent, struct triplet triplet, shmem_team_t *handle);
void team_destroy(struct weft_shmem_team *team);

/* The index of `pe` among `pes`, or -1. */
int rank_of(const int *pes, int size, int pe);

/* contexts.c */
void contexts_destroy(struct weft_shmem_team *team);
