/* Counts cells, and deals the counts among three outputs by their remainder. */
#define MR_JOB multi_in_out
#define MR_INPUT (key, TEXT), (value, TEXT)
#define MR_KEY (word, TEXT)
#define MR_VALUE (count, INTEGER)
#include <mapreduce.h>

MR_LABELLED_OUTPUT(out1, (word, TEXT), (count, INTEGER));
MR_LABELLED_OUTPUT(out2, (word, TEXT), (count, INTEGER));

MR_MAP {
  emit(in.key, 1);
  emit(in.value, 1);
}

MR_REDUCE {
  int64_t sum = 0;
  while (next_value())
    sum += value.count;
  if (sum % 3 == 0)
    output(key.word, sum);
  else if (sum % 3 == 1)
    output_to(out1, key.word, sum);
  else
    output_to(out2, key.word, sum);
}

MR_REDUCE_CLEANUP {
  output("default", 1);
  output_to(out1, "out1", 1);
  output_to(out2, "out2", 1);
}
