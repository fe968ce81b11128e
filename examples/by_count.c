/* A second stage for any job that counts words: the commonest come first. */
#define MR_JOB by_count
#define MR_KEY (count, INTEGER, MR_DESC), (word, TEXT)
#include <mapreduce.h>
