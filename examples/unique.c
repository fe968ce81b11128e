/* One row for each a, with its largest b. */
#define MR_JOB unique
#define MR_KEY (a, INTEGER)
#define MR_VALUE (b, INTEGER)
#include <mapreduce.h>

MR_COMBINE {
  if (value.b > acc.b)
    acc.b = value.b;
}
