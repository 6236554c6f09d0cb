/* From ranks to peers. A communicator takes a reference on a peer when it first uses it, so the
 * last communicator to be freed or disconnected ends the session. This job's own processes stay. */
#include "ompi/front.h"

#include "base/map.h"

#include <stdio.h>
#include <stdlib.h>

/* Every release publishes under this one, so that they can tell each other's wire versions. */
#define FIRST_KEY "pml.weft.0.1"

/* What a process publishes is its long address, and then its host. */
struct card {
    struct long_address address;
    uint64_t host;
};

struct process {
    struct remote remote;
    uint64_t host;
};

static struct list communicators = {&communicators, &communicators};
static struct map own_job; /* from vpid to a `struct process` that holds it */

/* Open MPI starts afresh for a session that follows the last, but PMIx goes on answering with what
 * it has. So this job's processes also publish under a new key each time. */
static unsigned restarts;

struct key {
    char text[32];
};

static struct key key_for(unsigned restart)
{
    struct key key;
    snprintf(key.text, sizeof key.text, restart ? FIRST_KEY ".%u" : FIRST_KEY, restart);
    return key;
}

// NOLINTNEXTLINE(readability-function-size): it counts the nesting inside Open MPI's macro
static int publish(struct key key, void *bytes, size_t size)
{
    int status;
    OPAL_MODEX_SEND_STRING(status, OPAL_PMIX_GLOBAL, key.text, bytes, size)
    return status;
}

int processes_start(void)
{
    struct card card;
    worker_lock(front.worker);
    endpoint_long_address(front.endpoint, &card.address);
    worker_unlock(front.worker);
    size_t size = long_address_size(&card.address);
    memcpy((char *)&card + size, &front.host, sizeof front.host);
    size += sizeof front.host;
    int status = publish(key_for(0), &card, size);
    return status == OMPI_SUCCESS && restarts > 0 ? publish(key_for(restarts), &card, size)
                                                  : status;
}

void processes_finish(void)
{
    for (size_t i = 0; i < own_job.capacity; i++)
        free(own_job.slots[i].value);
    map_clear(&own_job);
    list_for_each_safe (link, &communicators) /* that the program has not freed */
        list_detach(link);
    restarts++;
}

int members_open(ompi_communicator_t *comm)
{
    size_t size = (size_t)ompi_group_size(comm->c_remote_group);
    struct communicator *entry = calloc(1, sizeof *entry + size * sizeof *entry->members);
    if (!entry)
        return OMPI_ERR_OUT_OF_RESOURCE;
    entry->comm = comm;
    comm->c_pml_comm = (void *)entry->members;
    worker_lock(front.worker);
    list_append(&communicators, &entry->link);
    worker_unlock(front.worker);
    return OMPI_SUCCESS;
}

int members_close(ompi_communicator_t *comm)
{
    if (!comm->c_pml_comm)
        return OMPI_SUCCESS;
    struct communicator *entry = communicator_of(comm);
    worker_lock(front.worker);
    for (int rank = 0; rank < ompi_group_size(comm->c_remote_group); rank++)
        if (entry->members[rank].peer)
            remote_close(remote_of(entry->members[rank]));
    list_remove(&entry->link);
    worker_unlock(front.worker);
    free(entry);
    comm->c_pml_comm = NULL;
    return OMPI_SUCCESS;
}

const ompi_communicator_t *communicator_with(uint64_t context)
{
    list_for_each (link, &communicators)
        if (context_of(CONTAINER_OF(link, struct communicator, link)->comm) == context)
            return CONTAINER_OF(link, struct communicator, link)->comm;
    return NULL;
}

bool knows_other_jobs(void)
{
    list_for_each (link, &communicators)
        if (OMPI_COMM_IS_DYNAMIC(CONTAINER_OF(link, struct communicator, link)->comm))
            return true;
    return false;
}

static bool is_own(opal_process_name_t name)
{
    return name.jobid == OMPI_PROC_MY_NAME->jobid;
}

// NOLINTNEXTLINE(readability-function-size): as above
static int fetch_card(opal_process_name_t *name, struct card *card)
{
    void *published = NULL;
    size_t size = 0;
    int status;
    struct key key = key_for(is_own(*name) ? restarts : 0);
    OPAL_MODEX_RECV_STRING(status, key.text, name, &published, &size)
    bool is_valid = status == OPAL_SUCCESS &&
                    long_address_parse(published, size, &card->address) == 0 &&
                    size == long_address_size(&card->address) + sizeof card->host;
    if (is_valid)
        memcpy(&card->host, (char *)published + size - sizeof card->host, sizeof card->host);
    else
        log_error("process %s %s", OPAL_NAME_PRINT(*name),
                  status == OPAL_SUCCESS ? "runs a weft with another wire version"
                                         : "has published no weft address: is it running on weft?");
    free(published);
    return is_valid ? OMPI_SUCCESS : OMPI_ERR_UNREACH;
}

/* The peer itself has kept the rest of the long address. */
static bool recall_card(opal_process_name_t name, struct card *card)
{
    worker_lock(front.worker);
    const struct process *known = is_own(name) ? map_get(&own_job, name.vpid) : NULL;
    if (known) {
        card->address.address = remote_address(known->remote);
        card->address.more_count = 0;
        card->host = known->host;
    }
    worker_unlock(front.worker);
    return known != NULL;
}

/* Only a saving, so it may fail. */
static void keep_card(opal_process_name_t name, const struct card *card)
{
    struct process *kept =
        is_own(name) && !map_get(&own_job, name.vpid) ? malloc(sizeof *kept) : NULL;
    if (!kept)
        return;
    kept->host = card->host;
    if (remote_open_long(front.endpoint, &card->address, &kept->remote) < 0 ||
        map_put(&own_job, name.vpid, kept) < 0)
        free(kept);
    else
        remote_set_name(kept->remote, "rank", (int)name.vpid);
}

int member_in_job(const ompi_communicator_t *comm, int rank)
{
    opal_process_name_t name = ompi_group_get_proc_name(comm->c_remote_group, rank);
    return is_own(name) ? (int)name.vpid : OTHER_RANK;
}

/* PMIx has the cards of this job at hand, and its thread never takes the worker's lock. */
struct peer *peer_in_job(int rank)
{
    opal_process_name_t name = {OMPI_PROC_MY_NAME->jobid, (opal_vpid_t)rank};
    struct card card;
    if (!map_get(&own_job, name.vpid) && fetch_card(&name, &card) == OMPI_SUCCESS)
        keep_card(name, &card);
    const struct process *known = map_get(&own_job, name.vpid);
    return known ? known->remote.peer : NULL;
}

static int card_of(opal_process_name_t name, struct card *card)
{
    return recall_card(name, card) ? OMPI_SUCCESS : fetch_card(&name, card);
}

int member_host(ompi_communicator_t *comm, int rank, uint64_t *host)
{
    struct card card;
    int status = card_of(ompi_group_get_proc_name(comm->c_remote_group, rank), &card);
    if (status == OMPI_SUCCESS)
        *host = card.host;
    return status;
}

int member_meet(ompi_communicator_t *comm, int rank)
{
    opal_process_name_t name = ompi_group_get_proc_name(comm->c_remote_group, rank);
    struct card card;
    int status = card_of(name, &card);
    if (status != OMPI_SUCCESS)
        return status;

    struct member *entry = (struct member *)comm->c_pml_comm + rank;
    struct remote remote;
    worker_lock(front.worker);
    keep_card(name, &card);
    if (!entry->peer && remote_open_long(front.endpoint, &card.address, &remote) == 0) {
        entry->endpoint = remote.endpoint;
        __atomic_store_n(&entry->peer, remote.peer, __ATOMIC_RELEASE); /* read without the lock */
    }
    status = entry->peer ? OMPI_SUCCESS : OMPI_ERR_OUT_OF_RESOURCE;
    worker_unlock(front.worker);
    return status;
}
