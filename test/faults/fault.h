/* One fault, at the nth call of some kind, in the host or in its worker. The test and both of those
 * share this record through the file that $FAULT_FILE names. faults.tcl has the same layout. */
#ifndef FAULT_H
#define FAULT_H

#include <stdatomic.h>
#include <stdint.h>

typedef enum {
  FAULT_MEMORY = 1,        /* our allocations */
  FAULT_SYSTEM = 2,        /* our reads, writes, names, processes and threads */
  FAULT_SQLITE_MEMORY = 4, /* SQLite's allocations */
  FAULT_STORAGE = 8        /* SQLite's VFS */
} fault_kind;

typedef enum {
  FAULT_ONCE,
  FAULT_LASTING, /* that call fails, and all that follow it */
  FAULT_KILL_SELF,
  FAULT_KILL_HOST,
  FAULT_INTERRUPT
} fault_effect;

typedef struct {
  /* The test sets these, and clears the next group. */
  int64_t kinds, in_worker, effect, step;

  _Atomic int64_t calls;
  _Atomic int64_t wants_interrupt, interrupted;
  /* Microseconds from the interrupt to the host's latest call. The first counts only its own
   * processor time and what it asked of poll, so that a busy machine cannot stretch it. */
  _Atomic int64_t answer_spent, answer_elapsed;
  char call[32]; /* the one that met the fault */

  _Atomic int64_t host_blocks; /* allocated and not yet freed, by us or by SQLite */
  int64_t host_id;
} fault_record;

/* Makes this process the host. `interrupt` interrupts its connection. */
void fault_become_host(void (*interrupt)(void));

/* Counts a call, and returns whether it must fail. */
bool fault_strikes(fault_kind kind, const char *call);

void fault_count_blocks(int change);

/* Goes around a wait of at most `microseconds`. */
int64_t fault_before_wait(void);
void fault_after_wait(int64_t started, int64_t microseconds);

#endif
