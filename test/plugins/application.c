/* An SQLite extension that plays an application: it uses sqlite-mapreduce.h from SQL. */
#include <sqlite-mapreduce.h>
#include <sqlite3ext.h>
#include <stdio.h>

SQLITE_EXTENSION_INIT1

static char latest[200];
static int calls, last_call;

static int watch(void *argument, const sqlite3_mapreduce_progress *progress) {
  snprintf(latest, sizeof latest, "%s %lld %s %s", (const char *)argument, progress->run,
           progress->job, progress->phase);
  return ++calls == last_call;
}

/* watch(n) stops the run at the callback's nth call; watch(NULL) removes the callback. */
static void watch_function(sqlite3_context *context, int, sqlite3_value **arguments) {
  calls = 0;
  last_call = sqlite3_value_int(arguments[0]);
  int removes = sqlite3_value_type(arguments[0]) == SQLITE_NULL;
  sqlite3_result_int(context,
                     sqlite3_mapreduce_progress_handler(sqlite3_context_db_handle(context),
                                                        removes ? nullptr : watch, "seen"));
}

static void watched_function(sqlite3_context *context, int, sqlite3_value **) {
  sqlite3_result_text(context, calls ? latest : "nothing", -1, SQLITE_TRANSIENT);
}

static void open_gate_function(sqlite3_context *context, int, sqlite3_value **) {
  sqlite3_result_int(context, sqlite3_mapreduce_open_gate(sqlite3_context_db_handle(context)));
}

int sqlite3_application_init(sqlite3 *db, char **, const sqlite3_api_routines *api) {
  SQLITE_EXTENSION_INIT2(api)
  sqlite3_create_function(db, "watch", 1, SQLITE_UTF8, nullptr, watch_function, nullptr, nullptr);
  sqlite3_create_function(db, "watched", 0, SQLITE_UTF8, nullptr, watched_function, nullptr,
                          nullptr);
  return sqlite3_create_function(db, "open_gate", 0, SQLITE_UTF8, nullptr, open_gate_function,
                                 nullptr, nullptr);
}
