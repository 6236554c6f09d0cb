/* Every rank calls each check. All but check_crowded() and check_windows() are for two ranks. */
#pragma once

#include "support.h"

void check_sizes(void);
void check_huge(void);
void check_truncation(void);

void check_probes(void);
void check_cancel(void);
void check_synchronous(void);
void check_unexpected(void);

void check_requests(void);
void check_threads(void); /* must be the first check named */
void check_datatypes(void);
void check_communicators(void);
void check_spawn(void);

void check_absent_sender(void);
void check_early_exit(void);
void check_fork(void);
void check_crowded(void);

void check_windows(void);
void check_shared_window(void);
void check_absent_target(void);
