/* One reduce call for each a, which meets its b in ascending order. */
#define MR_JOB secondary_sort
#define MR_KEY (a, INTEGER), (b, INTEGER)
#define MR_GROUP_BY a
#include <mapreduce.h>

MR_REDUCE {
  while (next_value())
    output(key.a, key.b);
}
