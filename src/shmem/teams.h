#pragma once

#include "base/list.h"
#include "shmem/export.h"
#include "shmem/group.h"
#include "shmem/memory.h"

struct weft_shmem_team {
    struct group group;
    uint64_t splits;
    shmem_team_config_t config;
    struct list contexts; /* contexts.c guards it */
};

/* Null for SHMEM_TEAM_INVALID. A team that has been destroyed ends the job. */
struct weft_shmem_team *team_of(const char *routine, shmem_team_t handle);

/* For a collective, which needs a team. */
struct group *team_enter(const char *routine, shmem_team_t handle);

/* The ranks start, start + stride and so on, of a parent team. */
struct triplet {
    int start, stride, size;
};

/* A collective of the parent, which must have been entered. False if any PE of a new team has too
 * many already. A PE outside the triplet gets SHMEM_TEAM_INVALID. PEs may give different triplets,
 * if those do not overlap. */
bool team_split(struct weft_shmem_team *parent, struct triplet triplet, shmem_team_t *handle);
void team_destroy(struct weft_shmem_team *team);

/* contexts.c */
void contexts_destroy(struct weft_shmem_team *team);
