/* Sorts teragen's records. Each reducer takes one range of keys, so that their outputs, end to end,
 * are in order too. */
#define MR_JOB terasort
#define MR_KEY (key, BLOB)
#define MR_VALUE (value, BLOB)
#include <mapreduce.h>

MR_PARTITION {
  int64_t prefix = 0;
  for (size_t i = 0; i < 3; i++)
    prefix = prefix << 8 | (i < key.key.size ? (unsigned char)key.key.data[i] : 0);
  return prefix * reducers >> 24;
}
