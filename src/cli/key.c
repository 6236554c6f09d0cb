/* weft key: makes a file for FI_WEFT_KEY_FILE. */
#include "cli/command.h"
#include "cli/support.h"
#include "proto/cipher.h"

#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static const char usage[] =
    "usage: weft key FILE\n"
    "\n"
    "Makes a new file with a random secret, which only you can read. Give every host a copy, and\n"
    "name it in FI_WEFT_KEY_FILE: peers must then hold it too.\n"
    "\n"
    "Example:\n"
    "  weft key ~/.weft-key\n"
    "  FI_WEFT_KEY_FILE=~/.weft-key weft run --encrypt --host a,b ./app\n";

int key_command(char **arguments)
{
    const char *path = arguments[0];
    if (!path)
        die(EXIT_USAGE, "name the file to make; see 'weft key --help'");
    if (path[0] == '-' || arguments[1])
        return help_or_refuse("key", usage, path[0] == '-' ? path : arguments[1]);
    if (sodium_init() < 0)
        die(EXIT_FAILURE, "cannot start libsodium");

    struct key key;
    char text[2 * sizeof key + 1];
    randombytes_buf(&key, sizeof key);
    sodium_bin2hex(text, sizeof text, key.bytes, sizeof key);
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (fd < 0)
        die(EXIT_FAILURE, "cannot make %s: %s", path, strerror(errno));
    if (dprintf(fd, "%s\n", text) != sizeof text || close(fd) != 0) {
        int error = errno;
        unlink(path);
        die(EXIT_FAILURE, "cannot write %s: %s", path, strerror(error));
    }
    return EXIT_SUCCESS;
}
