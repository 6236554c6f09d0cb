#include "launch/client.h"

#include <pmix.h>
#include <stdio.h>

static bool is_connected, has_company;
static pmix_proc_t self;
static unsigned publications;
static pmix_key_t key; /* of the latest */

static const char *check(const char *step, pmix_status_t status)
{
    if (status == PMIX_SUCCESS)
        return NULL;
    return launch_failure("the launcher's %s failed: %s", step, PMIx_Error_string(status));
}

static pmix_proc_t process(pmix_rank_t rank)
{
    pmix_proc_t other = self;
    other.rank = rank;
    return other;
}

static void free_value(pmix_value_t *value)
{
    PMIX_VALUE_RELEASE(value);
}

const char *client_connect(struct launch *launch)
{
    const char *failure = check("PMIx_Init", PMIx_Init(&self, NULL, 0));
    if (failure)
        return failure;
    is_connected = true;
    pmix_proc_t everyone = process(PMIX_RANK_WILDCARD);
    pmix_value_t *size = NULL;
    failure = check("report of the job's size", PMIx_Get(&everyone, PMIX_JOB_SIZE, NULL, 0, &size));
    if (failure)
        return failure;
    *launch = (struct launch){(int)self.rank, (int)size->data.uint32, (int)size->data.uint32};
    has_company = launch->size > 1;
    free_value(size);
    if (PMIx_Get(&everyone, PMIX_LOCAL_SIZE, NULL, 0, &size) == PMIX_SUCCESS) {
        launch->local_size = (int)max_u64(size->data.uint32, 1);
        free_value(size);
    }
    return NULL;
}

static const char *fence_all(bool collect)
{
    pmix_proc_t everyone = process(PMIX_RANK_WILDCARD);
    pmix_info_t info = {.key = PMIX_COLLECT_DATA,
                        .value = {.type = PMIX_BOOL, .data.flag = collect}};
    return check("fence", PMIx_Fence(&everyone, 1, &info, 1));
}

const char *client_fence(void)
{
    return fence_all(false);
}

const char *launch_publish(const void *mine, size_t size)
{
    snprintf(key, sizeof key, "weft.%u", publications++);
    pmix_value_t value = {.type = PMIX_BYTE_OBJECT, .data.bo = {(char *)mine, size}};
    const char *failure = check("PMIx_Put", PMIx_Put(PMIX_GLOBAL, key, &value));
    if (!failure)
        failure = check("PMIx_Commit", PMIx_Commit());
    return failure ? failure : fence_all(true);
}

const char *launch_fetch(int rank, void *theirs, size_t size)
{
    pmix_proc_t other = process((pmix_rank_t)rank);
    pmix_value_t *value = NULL;
    const char *failure = check("PMIx_Get", PMIx_Get(&other, key, NULL, 0, &value));
    if (failure)
        return failure;
    if (value->type == PMIX_BYTE_OBJECT && value->data.bo.size == size)
        memcpy(theirs, value->data.bo.bytes, size);
    else
        failure = launch_failure("rank %d runs another version of weft", rank);
    free_value(value);
    return failure;
}

void launch_abort(int status, const char *reason)
{
    if (is_connected && has_company)
        PMIx_Abort(status, reason, NULL, 0);
}

void launch_leave(void)
{
    if (is_connected)
        PMIx_Finalize(NULL, 0);
    is_connected = false;
}
