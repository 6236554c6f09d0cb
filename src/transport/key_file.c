#include "transport/key_file.h"

#include "base/fd.h"

#include <fcntl.h>
#include <sodium.h>
#include <sys/stat.h>
#include <unistd.h>

enum { KEY_FILE_MAX = 64 * KIB };

/* Returns its size. */
static int hash_file(int fd, struct key *key)
{
    crypto_generichash_state state;
    unsigned char block[KIB];
    size_t total = 0;
    crypto_generichash_init(&state, NULL, 0, sizeof *key);
    for (ssize_t got; (got = read(fd, block, sizeof block)) != 0;) {
        if (got < 0 && errno == EINTR)
            continue;
        if (got < 0)
            return -errno;
        if ((total += (size_t)got) > KEY_FILE_MAX)
            return -EFBIG;
        crypto_generichash_update(&state, block, (size_t)got);
    }
    crypto_generichash_final(&state, key->bytes, sizeof *key);
    sodium_memzero(block, sizeof block);
    return total > 0 ? (int)total : -ENODATA;
}

/* A key that only keeps jobs apart may be weak. One that traffic is encrypted under may not. */
static const char *weakness_of(int fd, int size)
{
    struct stat status;
    if (fstat(fd, &status) < 0 || status.st_mode & (S_IRWXG | S_IRWXO))
        return "others have access to it (chmod 600 it)";
    return size < KEY_SIZE ? "it is shorter than 32 bytes (make one with 'weft key')" : NULL;
}

int key_file_load(const struct settings *settings, struct key *key)
{
    const char *path = settings->key_file;
    *key = (struct key){0};
    if (!*path)
        return 0;
    int fd = fd_open(open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    int size = fd < 0 ? fd : hash_file(fd, key);
    const char *weakness = size > 0 && settings->encrypt ? weakness_of(fd, size) : NULL;
    fd_close(fd);
    if (size < 0)
        log_error("FI_WEFT_KEY_FILE: %s: %s; it takes a readable file of 1 byte to 64 KiB", path,
                  error_text(-size));
    if (weakness)
        log_error("FI_WEFT_KEY_FILE: %s will not do for encryption: %s", path, weakness);
    return size < 0 || weakness ? -EINVAL : 0;
}
