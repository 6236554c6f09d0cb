#include "base/map.h"
#include "unit.h"

static void zeroed_map_is_empty(void **state)
{
    (void)state;
    struct map map = {0};
    assert_null(map_get(&map, 0));
    map_remove(&map, 0);
    assert_int_equal(map_put(&map, UINT64_MAX, &map), 0);
    assert_ptr_equal(map_get(&map, UINT64_MAX), &map);
    map_clear(&map);
    assert_null(map_get(&map, UINT64_MAX));
    assert_int_equal(map.count, 0);
}

/* Few keys keep the table small, so that runs of collisions wrap around its end. */
static void follow_array(uint64_t *random, size_t keys)
{
    static char values[16];
    void **model = test_calloc(keys, sizeof *model);
    struct map map = {0};
    size_t count = 0;
    for (int i = 0; i < 50000; i++) {
        uint64_t index = random_below(random, keys), key = index << 40;
        assert_ptr_equal(map_get(&map, key), model[index]);
        count -= model[index] != NULL;
        model[index] = random_below(random, 3) ? &values[i % sizeof values] : NULL;
        count += model[index] != NULL;
        if (model[index])
            assert_int_equal(map_put(&map, key, model[index]), 0);
        else
            map_remove(&map, key);
        assert_int_equal(map.count, count);
    }
    map_clear(&map);
    test_free(model);
}

static void map_agrees_with_an_array(void **state)
{
    (void)state;
    uint64_t random = announce_seed();
    for (size_t keys = 3; keys < 10000; keys *= 3)
        follow_array(&random, keys);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(zeroed_map_is_empty),
        cmocka_unit_test(map_agrees_with_an_array),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
