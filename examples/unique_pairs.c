/* The distinct pairs. Reduce is called once for each, and never reads the repeats. */
#define MR_JOB unique_pairs
#define MR_KEY (a, INTEGER), (b, INTEGER)
#include <mapreduce.h>

MR_REDUCE {
  output(key.a, key.b);
}
