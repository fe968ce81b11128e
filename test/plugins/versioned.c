/* One row that says which build this is. Loading it leaves the file that $LOADED_MARK names. */
#define MR_JOB version
#ifdef WIDER
#define MR_OUTPUT (version, INTEGER), (extra, INTEGER)
#else
#define MR_OUTPUT (version, INTEGER)
#endif
#include <mapreduce.h>

#include <stdio.h>
#include <stdlib.h>

#ifndef VERSION
#define VERSION 1
#endif

[[gnu::constructor]] static void leave_mark(void) {
  const char *path = getenv("LOADED_MARK");
  FILE *mark = path ? fopen(path, "w") : nullptr;
  if (mark)
    fclose(mark);
}

MR_MAP_SETUP {
#ifdef WIDER
  output(VERSION, 0);
#else
  output(VERSION);
#endif
}
