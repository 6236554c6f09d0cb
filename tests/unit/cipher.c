#include "proto/cipher.h"
#include "unit.h"

enum { MESSAGES_PER_KEY = 1 << 16 };

static const char plain[] = "the same every time";

static bool opens(struct cipher *cipher, const char *sealed)
{
    char opened[sizeof plain];
    return cipher_open(cipher, (struct iovec){0}, sealed, sizeof plain + TAG_SIZE, opened) &&
           memcmp(opened, plain, sizeof plain) == 0;
}

static void renews_its_key(enum cipher_kind kind)
{
    const struct key first_key = {{1, 2, 3}};
    struct cipher sender, receiver;
    assert_true(cipher_init(&sender, kind, &first_key) && cipher_init(&receiver, kind, &first_key));
    for (uint64_t nonce = 0; nonce <= MESSAGES_PER_KEY; nonce++) {
        char sealed[sizeof plain + TAG_SIZE];
        struct iovec piece = {(void *)plain, sizeof plain};
        assert_true(cipher_seal(&sender, (struct iovec){0}, &piece, 1, sealed));
        assert_true(opens(&receiver, sealed));
        if (nonce < MESSAGES_PER_KEY - 1)
            continue;
        struct cipher stale;
        assert_true(cipher_init(&stale, kind, &first_key));
        stale.nonce = nonce;
        assert_int_equal(opens(&stale, sealed), nonce < MESSAGES_PER_KEY);
        cipher_wipe(&stale);
    }
    cipher_wipe(&sender);
    cipher_wipe(&receiver);
}

static void both_ends_renew_the_key_together(void **state)
{
    (void)state;
    assert_int_not_equal(cipher_choose(), CIPHER_NONE);
    renews_its_key(CIPHER_AESGCM);
    renews_its_key(CIPHER_CHACHAPOLY);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(both_ends_renew_the_key_together)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
