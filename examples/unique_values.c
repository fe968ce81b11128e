/* One row for each b, with its largest a. `key` starts as the first of its group. */
#define MR_JOB unique_values
#define MR_INPUT (a, INTEGER), (b, INTEGER)
#define MR_KEY (b, INTEGER), (a, INTEGER, MR_DESC)
#define MR_GROUP_BY b
#define MR_OUTPUT (a, INTEGER), (b, INTEGER)
#include <mapreduce.h>

MR_REDUCE {
  output(key.a, key.b);
}
