/* The signature by which hosts know each other. */
#include <stdlib.h>

#include "gateway/key.h"
#include "unit.h"

/* From `openssl mac -macopt hexkey:000102030405060708090a0b0c0d0e0f SIPHASH`, of the bytes 0, 1, 2 and so on.
 */
static void it_is_siphash(void **state)
{
    (void)state;
    static const struct {
        size_t size;
        const char *signature;
    } known[] = {
        {0, "\xa3\x81\x7f\x04\xba\x25\xa8\xe6\x6d\xf6\x72\x14\xc7\x55\x02\x93"},
        {8, "\x3b\x62\xa9\xba\x62\x58\xf5\x61\x0f\x83\xe2\x64\xf3\x14\x97\xb4"},
        {15, "\x54\x93\xe9\x99\x33\xb0\xa8\x11\x7e\x08\xec\x0f\x97\xcf\xc3\xd9"},
    };
    const struct mg_key counting = {{0x0706050403020100, 0x0f0e0d0c0b0a0908}};
    for (size_t i = 0; i < sizeof known / sizeof *known; i++) {
        struct mg_key signature = mg_key_sign(&counting, &counting, known[i].size);
        assert_memory_equal(&signature, known[i].signature, sizeof signature);
    }
}

static struct mg_key key_of(const char *secret, const char *job)
{
    struct mg_key key;
    setenv(MG_NIC_KEY_VARIABLE, secret, 1);
    assert_true(mg_key_for_job(job, &key, &(struct mg_error){0}));
    return key;
}

static void a_key_follows_from_the_secret_and_the_job(void **state)
{
    (void)state;
    const struct mg_key keys[] = {key_of("sixteen letters.", "a"),
                                  key_of("\xef\xbb\xbf sixteen letters.\r\n", "a"),
                                  key_of("sixteen letters.", "b"), key_of("sixteen letters!", "a")};
    assert_memory_equal(&keys[0], &keys[1], sizeof *keys);
    assert_memory_not_equal(&keys[0], &keys[2], sizeof *keys);
    assert_memory_not_equal(&keys[0], &keys[3], sizeof *keys);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_is_siphash),
        cmocka_unit_test(a_key_follows_from_the_secret_and_the_job),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
