/* Sending with no copy: the user's pages go through a pipe into the socket, and the kernel reads
 * them only when it transmits. engine/rendezvous.c keeps them intact for as long as that matters.
 */
#pragma once

#include "base/compiler.h"

#include <sys/uio.h>

struct splicer {
    enum { SPLICER_UNOPENED, SPLICER_OPEN, SPLICER_REFUSED } state;
    int pipe[2], drain; /* the pipe is empty between calls */
};

/* As sendmsg(), but it splices the pieces whose bits are set in `zero_copy`, where the system lets
 * it. Returns a negative errno on failure. */
ssize_t splicer_write(struct splicer *splicer, int socket, const struct iovec *pieces, size_t count,
                      uint64_t zero_copy, bool *was_reset);
/* The next write opens it again. */
void splicer_close(struct splicer *splicer);
