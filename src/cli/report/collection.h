/* All the statistics files that were named, sorted into jobs. */
#pragma once

#include "base/map.h"
#include "cli/report/record.h"

#include <stdlib.h>

struct collection {
    struct record **records;
    size_t count, room;
    struct map by_id;
    struct words problems; /* a sentence for each file that was left out */
};

/* A file, or the .json files in and under a directory. */
void collection_add(struct collection *collection, const char *path);
void collection_free(struct collection *collection);

/* jobs.c: gives every record a job and a rank, and sorts by those. */
void collection_sort_into_jobs(struct collection *collection);

static inline void remember(struct map *map, uint64_t key, struct record *record)
{
    if (map_put(map, key, record) < 0)
        die(EXIT_FAILURE, "out of memory");
}

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
