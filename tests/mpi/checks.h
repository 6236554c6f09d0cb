/* Every rank calls each check. Most are for two ranks. */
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
void check_tests(void);
void check_threads(void); /* must be the first check named */
void check_datatypes(void);
void check_communicators(void);
void check_spawn(void);

void check_absent_sender(void);
void check_completed_sends(void);
void check_early_exit(void);
void check_fork(void);
void check_known_payload(void);
void check_crowded(void);

void check_windows(void);
void check_shared_window(void);
void check_absent_target(void);
void check_reductions(void);
void check_exclusion(void);
void check_fairness(void);
void check_overtaking(void);
void check_absent_lock(void);
void check_window_threads(void);
void check_many_windows(void);
void check_shared_layout(void);
void check_window_hints(void);
void check_huge_window(void);
void check_window_errors(void);
void check_attachments(void);
void check_lost_target(void);

/* Ends the job as skipped, unless there is room for the huge checks. */
void skip_if_memory_is_short(void);

void check_same_bits(void);
void check_overlap(void);
void check_many_communicators(void);
void check_collective_threads(void);
void check_idup(void);
void check_unusual_arguments(void);
void check_disagreement(void);
void check_huge_collectives(void);
void check_death_in_collective(void);
void check_predefined_reductions(void);
