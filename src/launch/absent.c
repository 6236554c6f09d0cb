/* A build without PMIx refuses to join a launcher, so its jobs have one rank. */
#include "launch/client.h"

static const char refusal[] = "this weft was built without PMIx, so it works on one host only: "
                              "run it without a launcher, or rebuild it with PMIx";

const char *client_connect(struct launch *launch)
{
    (void)launch;
    return refusal;
}

const char *client_fence(void)
{
    return refusal;
}

const char *launch_publish(const void *mine, size_t size)
{
    (void)mine, (void)size;
    return refusal;
}

const char *launch_fetch(int rank, void *theirs, size_t size)
{
    (void)rank, (void)theirs, (void)size;
    return refusal;
}

void launch_abort(int status, const char *reason)
{
    (void)status, (void)reason;
}

void launch_leave(void)
{
}
