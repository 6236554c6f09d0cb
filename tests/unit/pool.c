#include "base/pool.h"
#include "unit.h"

enum { SLOTS = 5000 };

static void churn(uint64_t *random, size_t size)
{
    uint8_t *objects[SLOTS] = {0};
    struct pool pool;
    pool_init(&pool, size);
    for (int i = 0; i < 10 * SLOTS; i++) {
        size_t slot = random_below(random, SLOTS);
        uint8_t *object = objects[slot];
        if (object) {
            assert_int_equal(object[0], (uint8_t)slot);
            assert_int_equal(memcmp(object, object + 1, size - 1), 0);
            pool_put(object);
            objects[slot] = NULL;
        } else {
            objects[slot] = pool_get(&pool);
            assert_non_null(objects[slot]);
            assert_int_equal((uintptr_t)objects[slot] % sizeof(void *), 0);
            memset(objects[slot], (uint8_t)slot, size);
        }
    }
    pool_destroy(&pool);
}

static void objects_are_aligned_and_apart(void **state)
{
    (void)state;
    static const size_t sizes[] = {8, 20, 64, 200, 4200};
    uint64_t random = announce_seed();
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        churn(&random, sizes[i]);
}

static size_t slab_count(const struct pool *pool)
{
    size_t count = 0;
    list_for_each (at, &pool->open)
        count++;
    list_for_each (at, &pool->full)
        count++;
    return count;
}

static void empty_slabs_go_back(void **state)
{
    (void)state;
    enum { COUNT = 100000 };
    static void *objects[COUNT];
    struct pool pool;
    pool_init(&pool, 256);
    for (size_t i = 0; i < COUNT; i++)
        objects[i] = pool_get(&pool);
    size_t peak = slab_count(&pool);
    for (size_t i = 0; i < COUNT; i++)
        pool_put(objects[i * 7919 % COUNT]);
    assert_in_range(slab_count(&pool), 0, peak / 8);
    assert_non_null(pool_get(&pool));
    pool_destroy(&pool);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(objects_are_aligned_and_apart),
        cmocka_unit_test(empty_slabs_go_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
