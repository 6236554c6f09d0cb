/* The collectives, on bytes. They check their arguments, and a mistake ends the job. */
#pragma once

#include "shmem/group.h"

/* `count` elements of `width` bytes each. */
struct operands {
    void *dest;
    const void *source;
    size_t count, width;
};

enum root_copy { ROOT_COPIES, ROOT_KEEPS_DEST };

void group_run(const struct group *group, const struct coll_call *call);

void group_sync(const struct group *group);
void group_broadcast(const struct group *group, struct operands data, int root,
                     enum root_copy copy);
void group_collect(const struct group *group, struct operands data);
void group_fcollect(const struct group *group, struct operands data);
void group_alltoall(const struct group *group, struct operands data, ptrdiff_t dest_stride,
                    ptrdiff_t source_stride);

/* An allreduce or a scan. */
void group_reduce(const struct group *group, struct operands data, enum coll_kind kind,
                  enum atomic_op op, enum atomic_type type);
