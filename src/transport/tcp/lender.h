/* Sending with no copy: the user's pages go through a pipe into the socket, and the kernel reads
 * them only when it transmits. engine/flow.c keeps them intact for as long as that matters. */
#pragma once

#include "base/compiler.h"

#include <sys/uio.h>

struct lender {
    enum { LENDER_UNOPENED, LENDER_OPEN, LENDER_REFUSED } state;
    int pipe[2], drain; /* the pipe is empty between calls */
};

/* As sendmsg(), but it lends the pieces whose bits are set in `lent`, where the system lets it.
 * Returns a negative errno on failure. */
ssize_t lender_write(struct lender *lender, int socket, const struct iovec *pieces, size_t count,
                     uint64_t lent, bool *was_reset);
/* The next write opens it again. */
void lender_close(struct lender *lender);
