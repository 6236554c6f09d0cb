/* Scattered targets. An initiator sends a typemap once, as an eager payload, and the accesses that
 * follow with FLAG_SCATTERED name a range of its packed bytes. */
#pragma once

#include "engine/access.h"
#include "engine/peer.h"

struct layout {
    size_t references; /* the peer's, and those of accesses that are under way */
    struct typemap_bounds bounds;
    bool is_valid;
    /* The last place at which a sparse region has admitted every run, and that region's version. */
    struct place admitted_at;
    uint64_t admitted_version;
    struct typemap_node nodes[];
};

/* False for a malformed frame. */
bool layout_on_first(struct peer *peer, uint64_t size, struct iovec part);

/* Whether `size` packed bytes from `offset` exist, and all of the layout lies in the region. */
bool layout_fits(struct layout *layout, const struct region *region, uint64_t address,
                 uint64_t offset, uint64_t size);

/* Takes null. */
void layout_release(struct layout *layout);
