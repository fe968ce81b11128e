/* Counts cells, and counts its own tasks as they start. */
#define MR_JOB counters
#define MR_INPUT (key, TEXT), (value, TEXT)
#define MR_KEY (word, TEXT)
#define MR_VALUE (count, INTEGER)
#include <mapreduce.h>

MR_MAP_SETUP {
  mr_count("MyCounters", "MAP_TASKS", 1);
  mr_count("MyCounters", "TOTAL_TASKS", 1);
}

MR_MAP {
  emit(in.key, 1);
  emit(in.value, 1);
}

MR_COMBINE {
  acc.count += value.count;
}

MR_REDUCE_SETUP {
  mr_count("MyCounters", "REDUCE_TASKS", 1);
  mr_count("MyCounters", "TOTAL_TASKS", 1);
}
