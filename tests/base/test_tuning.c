#include "base/clock.h"
#include "base/parse.h"
#include "base/settings.h"
#include "base/tuning.h"
#include "capture.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

static const char *output;

static int load(const char *overrides)
{
    struct settings settings;
    clearenv();
    setenv("FI_WEFT_TUNE", overrides, 1);
    capture_start();
    int result = settings_load(&settings);
    output = capture_end();
    return result;
}

static int load_entry(const struct tuning_entry *entry, uint64_t value)
{
    char text[512];
    snprintf(text, sizeof text, "%s=%s", entry->name, tuning_format(entry->unit, value).text);
    return load(text);
}

static void every_entry_takes_what_is_within_its_bounds(void **state)
{
    (void)state;
    for (size_t i = 0; i < tuning_count; i++) {
        const struct tuning_entry *entry = &tuning_table[i];
        assert_int_equal(*entry->value, entry->default_value);
        uint64_t values[] = {entry->default_value, entry->least, entry->most};
        for (size_t j = 0; j < COUNT_OF(values); j++) {
            if (load_entry(entry, values[j]) != 0)
                fail_msg("%s", output);
            assert_int_equal(*entry->value, values[j]);
        }
        assert_int_equal(load_entry(entry, entry->most + 1), -EINVAL);
        assert_int_equal(load_entry(entry, entry->least - 1), -EINVAL);
        assert_int_equal(load(""), 0);
    }
}

static void a_list_is_read_as_people_type_it(void **state)
{
    (void)state;
    assert_int_equal(load(" Spin_Time = 1ms, helper_linger=2 us,spin_time=0.5s,"), 0);
    assert_int_equal(tuning.spin_time, 500 * MSEC);
    assert_int_equal(tuning.helper_linger, 2 * USEC);
    assert_string_equal(output, "");
}

static void a_mistake_is_named_and_changes_nothing(void **state)
{
    (void)state;
    static const char *const mistakes[][2] = {
        {"spin_time=1s,spintime=1ms", "no entry \"spintime\"; did you mean spin_time?"},
        {"spin_time=1s,,", "no entry \"\""},
        {"spin_time=fast", "spin_time takes a time from 1ns to 1h"},
        {"spin_time", "spin_time takes a time"},
        {"spin_time=1s;helper_linger=1s", "spin_time takes a time"},
    };
    assert_int_equal(load("spin_time=7us"), 0);
    for (size_t i = 0; i < COUNT_OF(mistakes); i++) {
        assert_int_equal(load(mistakes[i][0]), -EINVAL);
        if (!strstr(output, mistakes[i][1]) || !strstr(output, "FI_WEFT_TUNE"))
            fail_msg("%s: %s", mistakes[i][0], output);
        assert_int_equal(tuning.spin_time, 7 * USEC);
    }
}

static void sizes_have_binary_units(void **state)
{
    (void)state;
    uint64_t size;
    assert_true(parse_size(span_of("0"), &size) && size == 0);
    assert_true(parse_size(span_of("64 KiB"), &size) && size == 65536);
    assert_true(parse_size(span_of("8g"), &size) && size == UINT64_C(8) << 30);
    assert_string_equal(tuning_format(TUNING_SIZE, size).text, "8GiB");
    assert_string_equal(tuning_format(TUNING_SIZE, 1025).text, "1025");
    static const char *const wrong[] = {"", "K", "-1", "1.5M", "1T", "17179869184G"};
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_false(parse_size(span_of(wrong[i]), &size));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_entry_takes_what_is_within_its_bounds),
        cmocka_unit_test(a_list_is_read_as_people_type_it),
        cmocka_unit_test(a_mistake_is_named_and_changes_nothing),
        cmocka_unit_test(sizes_have_binary_units),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
