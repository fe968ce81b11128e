/* Applies the helper that each row names, so that one run can try many cases. */
#define MR_JOB text
#define MR_INPUT (helper, TEXT), (text, TEXT), (pattern, TEXT), (argument, ANY)
#define MR_OUTPUT (result, TEXT)
#include <mapreduce.h>

static void find_all(mr_text rest, mr_text pattern, int group) {
  for (mr_text match; mr_find(&rest, pattern, group, &match);)
    output(match);
}

MR_MAP {
  mr_text match;
  if (mr_equal(in.helper, "upper")) {
    output(mr_upper(in.text));
  } else if (mr_equal(in.helper, "lower")) {
    output(mr_lower(in.text));
  } else if (mr_equal(in.helper, "substitute")) {
    output(mr_substitute(in.text, in.pattern, in.argument.text));
  } else if (mr_equal(in.helper, "find")) {
    find_all(in.text, in.pattern, (int)in.argument.integer);
  } else if (mr_equal(in.helper, "first")) {
    output(mr_find(&in.text, in.pattern, 0, &match) ? match : mr_str("none"));
  } else if (mr_equal(in.helper, "nested")) {
    while (mr_find(&in.text, in.pattern, 0, &match))
      find_all(match, in.pattern, 0);
  } else if (mr_equal(in.helper, "alternate")) {
    while (mr_find(&in.text, in.pattern, 0, &match) &&
           mr_find(&in.text, in.argument.text, 0, &match))
      output(match);
  }
}
