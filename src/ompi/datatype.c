/* Open MPI's convertor is not used: it is a cursor, and seeking it inside a nested type overruns
 * its stack. The type's description becomes a typemap instead, which also outlives the type. */
#include "ompi/datatype.h"

#include <opal/datatype/opal_datatype_internal.h>
#include <stdlib.h>

/* A description is a flat list, in which a loop's `items` reach to the entry that ends it. */
static const dt_elem_desc_t *next_entry(const dt_elem_desc_t *entry)
{
    return entry + 1 + (entry->elem.common.type == OPAL_DATATYPE_LOOP ? entry->loop.items : 0);
}

static struct typemap_node node_of(const dt_elem_desc_t *entry)
{
    if (entry->elem.common.type == OPAL_DATATYPE_LOOP)
        return (struct typemap_node){.stride = entry->loop.extent,
                                     .count = entry->loop.loops,
                                     .size = entry[entry->loop.items].end_loop.size,
                                     .children = 1};
    const ddt_elem_desc_t *run = &entry->elem;
    return (struct typemap_node){.displacement = run->disp,
                                 .stride = run->extent,
                                 .count = run->count,
                                 .size = run->blocklen *
                                         opal_datatype_basicDatatypes[run->common.type]->size};
}

static bool is_empty(struct typemap_node node)
{
    return node.count == 0 || node.size == 0;
}

/* Gives `parent` the entries up to `end` as children, from `nodes[used]` on. Returns the new
 * `used`. */
static uint32_t add_children(struct typemap_node *nodes, uint32_t used, struct typemap_node *parent,
                             const dt_elem_desc_t *first, const dt_elem_desc_t *end)
{
    bool has_loops = false;
    uint64_t start = 0;
    parent->first_child = used;
    for (const dt_elem_desc_t *entry = first; entry < end; entry = next_entry(entry)) {
        struct typemap_node node = node_of(entry);
        if (is_empty(node))
            continue;
        node.start = start;
        start += node.count * node.size;
        has_loops |= node.children > 0;
        nodes[used++] = node;
    }
    parent->children = used - parent->first_child;

    struct typemap_node *child = &nodes[parent->first_child];
    for (const dt_elem_desc_t *entry = first; has_loops && entry < end; entry = next_entry(entry))
        if (!is_empty(node_of(entry)) && child++->children > 0)
            used = add_children(nodes, used, child - 1, entry + 1, entry + entry->loop.items);

    /* Repetitions of a single run are a leaf, which is copied in a tighter loop. */
    child = &nodes[parent->first_child];
    if (parent->children == 1 && child->children == 0 && child->count == 1) {
        parent->displacement += child->displacement;
        parent->children = 0;
    }
    return used;
}

static void pack(struct packer *packer, size_t offset, void *bytes, size_t size)
{
    struct scattered *scattered = CONTAINER_OF(packer, struct scattered, packer);
    typemap_pack(scattered->nodes, scattered->base, offset, bytes, size);
}

static void unpack(struct packer *packer, size_t offset, void *bytes, size_t size)
{
    struct scattered *scattered = CONTAINER_OF(packer, struct scattered, packer);
    typemap_unpack(scattered->nodes, scattered->base, offset, bytes, size);
}

struct scattered *scattered_new(struct typed_data data)
{
    const opal_datatype_t *type = &data.type->super;
    const dt_type_desc_t *list = type->opt_desc.used > 0 ? &type->opt_desc : &type->desc;
    struct scattered *scattered =
        malloc(sizeof *scattered + (list->used + 1) * sizeof scattered->nodes[0]);
    if (!scattered)
        return NULL;
    struct typemap_node *root = scattered->nodes;
    *root = (struct typemap_node){
        .stride = type->ub - type->lb, .count = data.count, .size = type->size};
    scattered->count = add_children(root, 1, root, list->desc, list->desc + list->used);
    if (root->children == 0 && root->stride == (int64_t)root->size) {
        root->size *= root->count;
        root->count = 1;
    }
    scattered->base = (uintptr_t)data.base;
    return scattered;
}

bool describe_scattered(struct buffer *buffer, struct typed_data data, enum direction direction)
{
    struct scattered *scattered = scattered_new(data);
    if (!scattered)
        return false;
    scattered->packer.copy = direction == PACKING ? pack : unpack;
    buffer_set_generic(buffer, &scattered->packer, size_of(data));
    return true;
}

void release_scattered(struct buffer *buffer)
{
    free(CONTAINER_OF(buffer->packer, struct scattered, packer));
    buffer_set(buffer, NULL, 0);
}
