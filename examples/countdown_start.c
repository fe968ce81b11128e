/* Writes the number that countdown.c starts from. It needs no input. */
#define MR_JOB countdown_start
#define MR_OUTPUT (value, INTEGER)
#define MR_PARAMS (from, INTEGER, MR_DEFAULT(2))
#include <mapreduce.h>

MR_MAP_SETUP {
  output(param.from);
}

MR_MAP {}
