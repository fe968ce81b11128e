/* Sorts rows by key. Map and reduce are the identity, so the shuffle does all the work. */
#define MR_JOB sort
#define MR_KEY (key, ANY)
#define MR_VALUE (value, ANY)
#include <mapreduce.h>
