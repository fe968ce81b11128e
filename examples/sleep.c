/* Has no input and no output, and only takes time: a job to try timeouts and interrupts on. */
#define MR_JOB sleep
#define MR_PARAMS (seconds, REAL, MR_DEFAULT(1))
#include <mapreduce.h>

#include <time.h>

MR_MAP_SETUP {
  time_t whole = (time_t)param.seconds;
  nanosleep(&(struct timespec){whole, (long)((param.seconds - (double)whole) * 1e9)}, NULL);
}

MR_MAP {}
