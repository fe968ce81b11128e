/* One step of an iteration: reads the last step's table as a lookup, and writes one less. The
 * counter tells the caller when to stop, as in sql/multi_jobs.sql. */
#define MR_JOB countdown
#define MR_OUTPUT (value, INTEGER)
#include <mapreduce.h>

MR_LOOKUP(previous, (value, INTEGER));

MR_MAP_SETUP {
  if (lookup_count(previous) != 1)
    mr_fail("the lookup 'previous' must hold exactly one row");
  int64_t next = lookup_rows(previous)[0].value - 1;
  output(next);
  mr_count("countdown", "value", next);
}

MR_MAP {}
