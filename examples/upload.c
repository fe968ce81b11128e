/* Loads a resource of `1000,odps` lines into a table. Setup does the work, and map ignores its
 * rows. */
#define MR_JOB upload
#define MR_OUTPUT (key, INTEGER), (value, TEXT)
#define MR_PARAMS (file, RESOURCE, MR_NAMED("import.filename"))
#include <mapreduce.h>

MR_MAP_SETUP {
  mr_text lines = param.file;
  int64_t number = 0;
  for (mr_text line; mr_next_field(&lines, '\n', &line);) {
    number++;
    if (!mr_trim(line).size)
      continue;
    mr_text key, value;
    int64_t integer;
    if (!mr_next_field(&line, ',', &key) || !mr_next_field(&line, ',', &value) ||
        !mr_to_integer(mr_trim(key), &integer))
      mr_fail("import.filename, line %lld: expected an integer, a comma and a value",
              (long long)number);
    output(integer, mr_trim(value));
  }
}

MR_MAP {}
