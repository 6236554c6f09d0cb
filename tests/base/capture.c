#include "capture.h"

#include <sys/mman.h>
#include <unistd.h>

static int original;

void capture_start(void)
{
    int file = memfd_create("stderr", 0);
    original = dup(STDERR_FILENO);
    assert_int_equal(dup2(file, STDERR_FILENO), STDERR_FILENO);
    close(file);
}

const char *capture_end(void)
{
    static char text[16384];
    ssize_t length = pread(STDERR_FILENO, text, sizeof text - 1, 0);
    dup2(original, STDERR_FILENO);
    close(original);
    text[length > 0 ? length : 0] = '\0';
    return text;
}
