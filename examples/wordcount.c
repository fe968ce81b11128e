/* Counts words, with the two options of Hadoop's second version. */
#define MR_JOB wordcount
#define MR_INPUT (line, TEXT)
#define MR_KEY (word, TEXT)
#define MR_VALUE (count, INTEGER)
#define MR_PARAMS \
  (case_sensitive, INTEGER, MR_DEFAULT(1)), (skip_patterns, RESOURCE, MR_DEFAULT(null))
#include <mapreduce.h>

MR_MAP {
  if (!param.case_sensitive)
    in.line = mr_lower(in.line);
  for (mr_text rest = param.skip_patterns, pattern;
       rest.size && mr_find(&rest, "[^\r\n]+", 0, &pattern);)
    in.line = mr_substitute(in.line, pattern, "");

  for (mr_text word; mr_next_word(&in.line, &word);)
    emit(word, 1);
}

MR_COMBINE {
  acc.count += value.count;
}
