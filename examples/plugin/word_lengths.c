/* Counts the words of each length in bytes. */
#define MR_JOB word_lengths
#define MR_INPUT (line, TEXT)
#define MR_KEY (length, INTEGER)
#define MR_VALUE (words, INTEGER)
#include <mapreduce.h>

MR_MAP {
  for (mr_text word; mr_next_word(&in.line, &word);)
    emit(word.size, 1);
}

MR_COMBINE {
  acc.words += value.words;
}
