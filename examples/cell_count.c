/* Counts how often each cell's text occurs, in either column. */
#define MR_JOB cell_count
#define MR_INPUT (key, TEXT), (value, TEXT)
#define MR_KEY (word, TEXT)
#define MR_VALUE (count, INTEGER)
#include <mapreduce.h>

MR_MAP {
  emit(in.key, 1);
  emit(in.value, 1);
}

MR_COMBINE {
  acc.count += value.count;
}
