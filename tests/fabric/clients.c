/* What clients that are newer than these headers rely on. */
#include "harness/traffic.h"

#include <dlfcn.h>
#include <limits.h>
#include <malloc.h>
#include <rdma/providers/fi_prov.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* From 1.17 to 2.6, libfabric appended 32 bytes to the struct that grew most. */
enum { APPENDED = 64 };

static void check_has_room_to_grow(void *part, size_t size)
{
    check_at_least(malloc_usable_size(part), size + APPENDED);
    for (size_t i = 0; i < APPENDED; i++)
        check_equal(((uint8_t *)part)[size + i], 0);
}

/* It loads the provider as the libfabric inside an MPI does, past the one that is linked here. */
TEST(an_embedded_newer_libfabric_is_served, .ranks = 1, .on = ONCE)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/libweft-fi.so", getenv("FI_PROVIDER_PATH"));
    void *library = dlopen(path, RTLD_NOW);
    if (!library)
        fail_rank("%s", dlerror());
    struct fi_provider *(*initialise)(void) = dlsym(library, "fi_prov_ini");
    const struct fi_provider *provider = initialise();
    const uint32_t version = FI_VERSION(2, 99);
    check_at_least(provider->fi_version, version);

    struct fi_info *info = NULL;
    check_ok(provider->getinfo(version, NULL, NULL, 0, NULL, &info));
    check_has_room_to_grow(info, sizeof *info);
    check_has_room_to_grow(info->tx_attr, sizeof *info->tx_attr);
    check_has_room_to_grow(info->rx_attr, sizeof *info->rx_attr);
    check_has_room_to_grow(info->ep_attr, sizeof *info->ep_attr);
    check_has_room_to_grow(info->domain_attr, sizeof *info->domain_attr);
    check_has_room_to_grow(info->fabric_attr, sizeof *info->fabric_attr);
    fi_freeinfo(info);
}

enum { UNTOUCHED = 12345 };

/* Returns what follows `err_data_size` in the next error entry: since API 1.20, `src_addr`. */
static fi_addr_t source_of_failure(struct node *node, int error)
{
    enum { SOURCE = offsetof(struct fi_cq_err_entry, err_data_size) / sizeof(fi_addr_t) + 1 };
    union {
        fi_addr_t words[SOURCE + 1];
        struct fi_cq_err_entry entry;
    } failure = {.words = {[SOURCE] = UNTOUCHED}};
    while (fi_cq_read(node->cq, NULL, 0) != -FI_EAVAIL)
        continue;
    /* Not through the wrapper, which in newer headers presets the field. */
    check_equal(node->cq->ops->readerr(node->cq, &failure.entry, 0), 1);
    check_equal(failure.entry.err, error);
    return failure.words[SOURCE];
}

static fi_addr_t source_of_truncation(struct node *node)
{
    struct request request;
    start_recv(node, &request, ANYONE, .tag = 1);
    post(node, fi_tinject(node->ep, "long", 4, node->peers[partner()], 1));
    return source_of_failure(node, FI_ETRUNC);
}

TEST(error_entries_have_a_source_from_api_1_20, .on = SHM | TCP_IPV4)
{
    struct node node = join(0);
    check_equal(source_of_truncation(&node), UNTOUCHED);
    node.fabric->api_version = FI_VERSION(1, 20); /* as a libfabric that knows it would */
    check_equal(source_of_truncation(&node), node.peers[partner()]);

    struct request request;
    start_recv(&node, &request, partner(), .tag = 2);
    check_ok(fi_cancel(&node.ep->fid, &request));
    check_equal(source_of_failure(&node, FI_ECANCELED), FI_ADDR_NOTAVAIL);
    leave(&node);
}
