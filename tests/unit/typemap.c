/* Random typemaps, copied in ranges of any order, against a list of their bytes. */
#include "unit.h"

#include "base/typemap.h"

enum { NODES_MAX = 128, DEPTH = 3, TREES = 300, MEMORY = 1 << 18, BASE = MEMORY / 2 };

struct tree {
    struct typemap_node nodes[NODES_MAX];
    uint32_t count;
    int64_t places[MEMORY]; /* of each packed byte */
    size_t size;
};

static struct tree tree;
static uint64_t state;

static uint32_t draw(uint32_t bound)
{
    return (uint32_t)random_below(&state, bound);
}

/* Returns how far it reaches. Nothing overlaps, so unpacking has one right result. */
static int64_t grow(struct typemap_node *node, int depth)
{
    *node = (struct typemap_node){.count = 1 + draw(3), .size = 1 + draw(20)};
    int64_t extent = (int64_t)node->size;
    if (depth > 0 && draw(4) > 0) {
        node->first_child = tree.count;
        tree.count += node->children = 1 + draw(3);
        node->size = extent = 0;
        for (uint32_t i = 0; i < node->children; i++) {
            struct typemap_node *child = &tree.nodes[node->first_child + i];
            int64_t reach = grow(child, depth - 1);
            child->displacement += extent;
            child->start = node->size;
            node->size += typemap_size(child);
            extent += reach;
        }
    }
    node->stride = extent + draw(4);
    int64_t reach = node->stride * (int64_t)node->count;
    if (draw(3) == 0) {
        node->displacement = reach - node->stride;
        node->stride = -node->stride;
    }
    return reach;
}

static bool list_run(const void *unused, uint64_t address, uint64_t size)
{
    (void)unused;
    while (size-- > 0)
        tree.places[tree.size++] = (int64_t)address++;
    return true;
}

static void plant(void)
{
    tree.count = 1;
    tree.size = 0;
    grow(tree.nodes, DEPTH);
    typemap_all(tree.nodes, 0, list_run, NULL);
    assert_int_equal(tree.size, typemap_size(tree.nodes));
}

static void copies_any_range(void **unused)
{
    (void)unused;
    static char memory[MEMORY], expected[MEMORY], packed[MEMORY];
    for (int trees = 0; trees < TREES; trees++) {
        plant();
        const size_t total = tree.size;
        for (int ranges = 0; ranges < 20; ranges++) {
            size_t offset = draw((uint32_t)total), size = 1 + draw(total - offset);
            for (size_t i = 0; i < size; i++)
                expected[BASE + tree.places[offset + i]] = packed[i] = (char)draw(256);
            typemap_unpack(tree.nodes, (uintptr_t)memory + BASE, offset, packed, size);
            typemap_pack(tree.nodes, (uintptr_t)memory + BASE, 0, packed, total);
            for (size_t i = 0; i < total; i++)
                assert_int_equal(packed[i], expected[BASE + tree.places[i]]);
        }
        assert_true(memcmp(memory, expected, MEMORY) == 0);
    }
}

static void expect_bounds(struct typemap_bounds bounds)
{
    struct typemap_bounds found = {INT64_MAX, INT64_MIN};
    for (size_t i = 0; i < tree.size; i++) {
        found.low = tree.places[i] < found.low ? tree.places[i] : found.low;
        found.high = tree.places[i] >= found.high ? tree.places[i] + 1 : found.high;
    }
    assert_memory_equal(&bounds, &found, sizeof found);
}

/* A spoilt tree that passes must still have the bounds that the check gives. */
static void checks_trees_from_peers(void **unused)
{
    (void)unused;
    static const uint32_t spoilers[] = {0, 1, 2, NODES_MAX, INT32_MAX, UINT32_MAX};
    size_t refused = 0;
    for (int trees = 0; trees < 10 * TREES; trees++) {
        struct typemap_bounds bounds;
        plant();
        assert_true(typemap_check(tree.nodes, tree.count, &bounds));
        expect_bounds(bounds);
        size_t word = draw(tree.count * sizeof *tree.nodes / sizeof *spoilers);
        memcpy((char *)tree.nodes + word * sizeof *spoilers, &spoilers[draw(COUNT_OF(spoilers))],
               sizeof *spoilers);
        if (!typemap_check(tree.nodes, tree.count, &bounds)) {
            refused++;
        } else if (typemap_size(tree.nodes) <= MEMORY) {
            tree.size = 0;
            typemap_all(tree.nodes, 0, list_run, NULL);
            assert_int_equal(tree.size, typemap_size(tree.nodes));
            expect_bounds(bounds);
        }
    }
    assert_true(refused > TREES);
}

int main(void)
{
    state = announce_seed();
    const struct CMUnitTest tests[] = {cmocka_unit_test(copies_any_range),
                                       cmocka_unit_test(checks_trees_from_peers)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
