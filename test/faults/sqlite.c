/* Faults in SQLite's allocator and VFS. The stock VFS is patched rather than wrapped, since the
 * page reader stands back from any other. */
#include "fault.h"

#include <sqlite3.h>
#include <stdlib.h>

static sqlite3_mem_methods stock_memory;
static sqlite3_vfs stock_vfs;
static sqlite3 *test_connection;

static void *allocate(int size) {
  void *block =
      fault_strikes(FAULT_SQLITE_MEMORY, "sqlite3_malloc") ? nullptr : stock_memory.xMalloc(size);
  fault_count_blocks(block != nullptr);
  return block;
}

static void *reallocate(void *block, int size) {
  return fault_strikes(FAULT_SQLITE_MEMORY, "sqlite3_realloc") ? nullptr
                                                               : stock_memory.xRealloc(block, size);
}

static void release(void *block) {
  fault_count_blocks(-1);
  stock_memory.xFree(block);
}

typedef struct {
  sqlite3_io_methods faulty;
  const sqlite3_io_methods *stock;
} file_methods;

static const sqlite3_io_methods *stock_of(const sqlite3_file *file) {
  return ((const file_methods *)file->pMethods)->stock;
}

static int read_file(sqlite3_file *file, void *data, int size, sqlite3_int64 offset) {
  return fault_strikes(FAULT_STORAGE, "xRead") ? SQLITE_IOERR_READ
                                               : stock_of(file)->xRead(file, data, size, offset);
}

static int write_file(sqlite3_file *file, const void *data, int size, sqlite3_int64 offset) {
  return fault_strikes(FAULT_STORAGE, "xWrite") ? SQLITE_FULL
                                                : stock_of(file)->xWrite(file, data, size, offset);
}

static int truncate_file(sqlite3_file *file, sqlite3_int64 size) {
  return fault_strikes(FAULT_STORAGE, "xTruncate") ? SQLITE_IOERR_TRUNCATE
                                                   : stock_of(file)->xTruncate(file, size);
}

static int sync_file(sqlite3_file *, int) {
  return fault_strikes(FAULT_STORAGE, "xSync") ? SQLITE_IOERR_FSYNC : SQLITE_OK;
}

static int lock_file(sqlite3_file *file, int level) {
  return fault_strikes(FAULT_STORAGE, "xLock") ? SQLITE_BUSY : stock_of(file)->xLock(file, level);
}

static const sqlite3_io_methods *patch(const sqlite3_io_methods *stock) {
  static file_methods known[4];
  for (file_methods *each = known; each < known + sizeof known / sizeof *known; each++) {
    if (!each->stock) {
      *each = (file_methods){*stock, stock};
      each->faulty.xRead = read_file;
      each->faulty.xWrite = write_file;
      each->faulty.xTruncate = truncate_file;
      each->faulty.xSync = sync_file;
      each->faulty.xLock = lock_file;
    }
    if (each->stock == stock)
      return &each->faulty;
  }
  abort();
}

static int open_file(sqlite3_vfs *vfs, const char *path, sqlite3_file *file, int flags,
                     int *given_flags) {
  file->pMethods = nullptr;
  int code = fault_strikes(FAULT_STORAGE, "xOpen")
                 ? SQLITE_CANTOPEN
                 : stock_vfs.xOpen(vfs, path, file, flags, given_flags);
  if (file->pMethods)
    file->pMethods = patch(file->pMethods);
  return code;
}

static int delete_file(sqlite3_vfs *vfs, const char *path, int) {
  return fault_strikes(FAULT_STORAGE, "xDelete") ? SQLITE_IOERR_DELETE
                                                 : stock_vfs.xDelete(vfs, path, 0);
}

/* A lock that is never to be had is not worth the wait. */
static int pretend_to_sleep(sqlite3_vfs *, int microseconds) {
  return microseconds;
}

static void forget_connection(void *) {
  test_connection = nullptr;
}

/* Those that open while it is open are the extension's own. */
static int note_connection(sqlite3 *db, char **, const sqlite3_api_routines *) {
  static const sqlite3_module unused;
  if (test_connection)
    return SQLITE_OK;
  test_connection = db;
  return sqlite3_create_module_v2(db, "faults", &unused, nullptr, forget_connection);
}

static void interrupt(void) {
  sqlite3_interrupt(test_connection);
}

/* For Tcl's `load`, while no connection is open. It returns 0 for success. */
[[gnu::visibility("default")]] int Faults_Init(void *) {
  fault_become_host(interrupt);
  sqlite3_shutdown();
  sqlite3_config(SQLITE_CONFIG_GETMALLOC, &stock_memory);
  sqlite3_mem_methods memory = stock_memory;
  memory.xMalloc = allocate;
  memory.xRealloc = reallocate;
  memory.xFree = release;
  if (sqlite3_config(SQLITE_CONFIG_MALLOC, &memory) ||
      sqlite3_config(SQLITE_CONFIG_LOOKASIDE, 0, 0))
    return 1;
  sqlite3_vfs *vfs = sqlite3_vfs_find(nullptr);
  stock_vfs = *vfs;
  vfs->xOpen = open_file;
  vfs->xDelete = delete_file;
  vfs->xSleep = pretend_to_sleep;
  return sqlite3_auto_extension((void (*)(void))note_connection);
}
