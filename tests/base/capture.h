/* cmocka with the headers that it needs, and a way to see what goes to standard error. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

void capture_start(void);
const char *capture_end(void); /* the text lasts until the next call */
