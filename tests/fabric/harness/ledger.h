/* Counts the memory that the provider holds, and makes its allocations fail on demand. */
#pragma once

#include "base/compiler.h"

/* Only what is allocated from now on counts. */
void ledger_open(void);

/* Blocks from the heap, plus mapped bytes. */
int64_t ledger_balance(void);

/* Fails the nth allocation from now, and with `lasting` all later ones too. */
void ledger_refuse(int nth, bool lasting);

/* Ends the refusals, and says whether there were any. */
bool ledger_relent(void);

/* For a block that the provider allocates and libfabric frees. */
void ledger_hand_over(void *block);
