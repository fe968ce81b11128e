/* Sums up tab-separated rows, so that two programs' outputs can be compared. It prints their
 * number, a hash that ignores their order, and a hash of their first column that does not. */
#define XXH_INLINE_ALL
#include <xxhash.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(void) {
  unsigned long long rows = 0, unordered = 0, ordered = 0;
  char *line = nullptr;
  size_t capacity = 0;
  for (ssize_t size; (size = getline(&line, &capacity, stdin)) > 0; rows++) {
    unordered += XXH3_64bits(line, (size_t)size);
    ordered = XXH3_64bits_withSeed(line, strcspn(line, "\t\n"), ordered);
  }
  free(line);
  printf("%llu %016llx %016llx\n", rows, unordered, ordered);
  return ferror(stdin);
}
