/* What `weft info` and `weft doctor` ask of this host. */
#pragma once

#include "transport/tcp/interfaces.h"

/* As interfaces_survey(), but exits on failure. */
size_t host_addresses(const struct settings *settings, struct host_address **addresses);

/* 0 if it is unknown. */
unsigned host_mtu(const char *interface);

/* Has one child read another's memory, as two ranks would. Returns 0 or a positive errno. */
int host_try_attach(void);
