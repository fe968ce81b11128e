/* Counts the matches of a pattern, or of one of its groups, in every cell. Follow it with by_count
 * to put the commonest first, as sql/grep.sql does. */
#define MR_JOB grep
#define MR_INPUT (key, TEXT), (value, TEXT)
#define MR_KEY (word, TEXT)
#define MR_VALUE (count, INTEGER)
#define MR_PARAMS (pattern, TEXT), (group, INTEGER, MR_DEFAULT(0))
#include <mapreduce.h>

static void emit_matches(mr_text cell) {
  for (mr_text match; mr_find(&cell, param.pattern, param.group, &match);)
    emit(match, 1);
}

MR_MAP {
  emit_matches(in.key);
  emit_matches(in.value);
}

MR_COMBINE {
  acc.count += value.count;
}
