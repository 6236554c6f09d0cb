#include "transport/shm/tuner.h"
#include "unit.h"

enum { SIZE = MIB };

/* Runs transfers whose ways have these rates, and returns how many went by attach. */
static int count_attached(struct tuner *tuner, int transfers, double pipeline, double attach)
{
    int attached = 0;
    for (int i = 0; i < transfers; i++) {
        struct trial trial = {0};
        enum method method = tuner_choose(tuner, &trial, SIZE, true);
        trial.size_class->rate[method] = method == METHOD_CMA ? attach : pipeline;
        attached += method == METHOD_CMA;
    }
    return attached;
}

static void a_way_that_cannot_win_is_seldom_tried(void **state)
{
    (void)state;
    struct tuner tuner;
    tuner_init(&tuner, 0.7);
    assert_in_range(count_attached(&tuner, 10000, 29, 24), 1, 200);
}

static void a_cold_start_is_soon_forgotten(void **state)
{
    (void)state;
    struct tuner tuner;
    tuner_init(&tuner, 0.7);
    count_attached(&tuner, 10, 2, 20);
    assert_in_range(count_attached(&tuner, 500, 29, 20), 1, 50);
}

static void a_way_that_has_become_faster_is_found(void **state)
{
    (void)state;
    struct tuner tuner;
    tuner_init(&tuner, 0.7);
    count_attached(&tuner, 10000, 29, 5);
    count_attached(&tuner, 600, 29, 100);
    assert_in_range(count_attached(&tuner, 1000, 29, 100), 950, 1000);
}

/* Runs bursts of overlapping transfers, for which streaming is fastest. Returns how many used it.
 */
static int count_streamed(struct tuner *tuner, int bursts, int length)
{
    int streamed = 0;
    for (int i = 0; i < bursts; i++) {
        struct trial trial = {0};
        enum method method = tuner_choose(tuner, &trial, SIZE, false);
        struct size_class *size_class = trial.size_class;
        for (int left = length; left > 0; left--)
            tuner_record(&trial, SIZE, method, left == 1);
        size_class->rate[method] = method == METHOD_STREAMING ? 12 : 8;
        streamed += method == METHOD_STREAMING;
    }
    return streamed;
}

static void only_what_would_overflow_the_cache_is_streamed(void **state)
{
    (void)state;
    struct tuner tuner;
    tuner_init(&tuner, 0.7);
    assert_int_equal(count_streamed(&tuner, 1000, 1), 0);
    assert_in_range(count_streamed(&tuner, 1000, 16), 900, 1000);
    assert_in_range(count_streamed(&tuner, 1000, 1), 0, 1);
    for (int i = 0; i < 100; i++) {
        count_streamed(&tuner, 1, 16);
        assert_int_equal(count_streamed(&tuner, 1, 1), 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_way_that_cannot_win_is_seldom_tried),
        cmocka_unit_test(a_cold_start_is_soon_forgotten),
        cmocka_unit_test(a_way_that_has_become_faster_is_found),
        cmocka_unit_test(only_what_would_overflow_the_cache_is_streamed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
