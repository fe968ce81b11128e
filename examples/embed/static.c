/* Links libmapreduce.a, and prints the commonest words of some files.
 *
 *   ./static 'notes/chapter-*.txt' */
#include <sqlite-mapreduce.h>
#include <stdio.h>

static const char definition[] =
    "CREATE VIRTUAL TABLE wordcount USING mapreduce("
    "  input = 'line TEXT', key = 'word TEXT', value = 'n INTEGER',"
    "  map = `for (mr_text word; mr_next_word(&in.line, &word);) emit(word, 1);`,"
    "  combine = `acc.n += value.n;`)";

static const char query[] =
    "SELECT word, n FROM wordcount('file:' || ?) ORDER BY n DESC, word LIMIT 3";

static int show_progress(void *stream, const sqlite3_mapreduce_progress *progress) {
  fprintf(stream, "%s %s: %lld rows\n", progress->job, progress->phase, progress->rows);
  return 0;
}

static int print_commonest(sqlite3 *db, const char *files) {
  sqlite3_stmt *statement;
  int code = sqlite3_prepare_v2(db, query, -1, &statement, NULL);
  if (code != SQLITE_OK)
    return code;
  sqlite3_bind_text(statement, 1, files, -1, SQLITE_STATIC);
  while (sqlite3_step(statement) == SQLITE_ROW)
    printf("%s %lld\n", sqlite3_column_text(statement, 0), sqlite3_column_int64(statement, 1));
  return sqlite3_finalize(statement);
}

int main(int count, char **arguments) {
  if (count != 2) {
    fprintf(stderr, "usage: %s FILES\n", arguments[0]);
    return 2;
  }
  sqlite3 *db;
  char *message = NULL;
  /* This entry point opens the gate, which defining a job and reading files both need. */
  int failed = sqlite3_open(":memory:", &db) || sqlite3_mapreduce_open_init(db, &message, NULL) ||
               sqlite3_mapreduce_progress_handler(db, show_progress, stderr) ||
               sqlite3_exec(db, definition, NULL, NULL, NULL) || print_commonest(db, arguments[1]);
  if (failed)
    fprintf(stderr, "%s\n", message ? message : sqlite3_errmsg(db));
  sqlite3_free(message);
  sqlite3_close(db);
  return failed;
}
