#include "base/buffer.h"
#include "unit.h"

enum { SIZE = 10 };

static const char TEXT[] = "0123456789";

/* Out of order, apart, and with an empty piece. */
static struct buffer scattered_over(char *memory)
{
    struct iovec pieces[] = {{memory + 9, 3}, {NULL, 0}, {memory + 7, 1}, {memory, 6}};
    struct buffer buffer;
    assert_true(buffer_set_pieces(&buffer, pieces, COUNT_OF(pieces)));
    assert_int_equal(buffer.size, SIZE);
    return buffer;
}

static void check_range(size_t offset, size_t size)
{
    char memory[] = "............", expected[] = "456789.3.012", copy[SIZE + 1] = {0};
    struct buffer buffer = scattered_over(memory);
    buffer_write(&buffer, offset, TEXT + offset, size);
    for (char *at = expected; *at; at++)
        if (!memchr(TEXT + offset, *at, size))
            *at = '.';
    assert_string_equal(memory, expected);

    buffer_read(&buffer, offset, copy, size);
    assert_int_equal(strlen(copy), size);
    assert_memory_equal(copy, TEXT + offset, size);

    struct iovec slice[BUFFER_PIECES];
    size_t count = buffer_slice(&buffer, offset, size, slice), covered = 0;
    for (size_t i = 0; i < count; covered += slice[i++].iov_len)
        assert_memory_equal(slice[i].iov_base, TEXT + offset + covered, slice[i].iov_len);
    assert_int_equal(covered, size);
}

static void every_range_is_written_read_and_sliced(void **state)
{
    (void)state;
    for (size_t offset = 0; offset <= SIZE; offset++)
        for (size_t size = 0; offset + size <= SIZE; size++)
            check_range(offset, size);
}

static void impossible_pieces_are_refused(void **state)
{
    (void)state;
    struct buffer buffer;
    struct iovec many[BUFFER_PIECES + 1] = {0}, vast[] = {{NULL, SIZE_MAX}, {NULL, 2}};
    assert_false(buffer_set_pieces(&buffer, many, COUNT_OF(many)));
    assert_false(buffer_set_pieces(&buffer, vast, COUNT_OF(vast)));
    assert_true(buffer_set_pieces(&buffer, NULL, 0));
    assert_int_equal(buffer.size, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_range_is_written_read_and_sliced),
        cmocka_unit_test(impossible_pieces_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
