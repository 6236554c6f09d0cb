/* Ranks and their items in the program's terms. Whatever comes from the program is made printable.
 */
#pragma once

#include "why/picture.h"

#include <stdio.h>

struct phrase {
    char text[512];
};

struct phrase phrase_format(const char *format, ...) PRINTF_LIKE(1);

/* Ranks in ascending order. */
struct rank_list {
    int *at;
    int count;
};

/* "rank 3", "any rank", "PEs 0-7, 12 and 40 more". `speaker` gives the noun. */
struct phrase phrase_rank(const struct status *speaker, int rank);
struct phrase phrase_ranks(const struct status *speaker, struct rank_list list);

/* "lmp: 8 ranks on 2 hosts" */
struct phrase phrase_job(const struct picture *picture);

/* " on MPI_COMM_WORLD", or "" if the item's scope has no name. */
struct phrase phrase_scope(const struct status_item *item);

/* "tag 7", "any tag" */
struct phrase phrase_tag(const struct status_item *item);

/* "allreduce (sum, 8 B)" */
struct phrase phrase_collective(const struct status_item *item);

/* "a receive of 4 B from rank 2 with tag 7 on MPI_COMM_WORLD". Where ranks are described together,
 * `peer` and `tag` stand in for the item's own; either may be null. */
struct phrase phrase_item(const struct status *status, const struct status_item *item,
                          const char *peer, const char *tag);

/* " in MPI_Recv, called from main", or as much of that as is known. */
struct phrase phrase_call(const struct status *status);

/* The first item that it waits for, or null. */
const struct status_item *first_awaited(const struct status *status);
