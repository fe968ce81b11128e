/* A job with no key has no shuffle: its map phase writes the output. Params choose which bodies. */
#define MR_JOB map_only
#define MR_INPUT (key, TEXT), (value, TEXT)
#define MR_OUTPUT (word, TEXT), (count, INTEGER)
#define MR_PARAMS                                                         \
  (setup, INTEGER, MR_DEFAULT(false)), (map, INTEGER, MR_DEFAULT(false)), \
      (cleanup, INTEGER, MR_DEFAULT(false))
#include <mapreduce.h>

MR_MAP_SETUP {
  if (param.setup)
    output("setup", 1);
}

MR_MAP {
  if (param.map)
    output(in.key, 1);
}

MR_MAP_CLEANUP {
  if (param.cleanup)
    output("cleanup", 1);
}
