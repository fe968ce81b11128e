/* Makes the 100-byte records of Hadoop's TeraSort. Each map task makes its share of the rows. */
#define MR_JOB teragen
#define MR_OUTPUT (key, BLOB), (value, BLOB)
#define MR_PARAMS (rows, INTEGER)
#include <mapreduce.h>

typedef unsigned __int128 wide;

#define WIDE(high, low) ((wide)(high) << 64 | (low))
static const wide multiplier = WIDE(0x2360ed051fc65da4, 0x4385df649fccf645);
static const wide increment = WIDE(0x4a696d4772617952, 0x4950202020202001);

/* The generator's state after so many steps, by repeated squaring. */
static wide skip_ahead(uint64_t steps) {
  wide random = 0;
  for (wide times = multiplier, plus = increment; steps; steps >>= 1) {
    if (steps & 1)
      random = random * times + plus;
    plus += plus * times;
    times *= times;
  }
  return random;
}

static char hex_digit(wide number, int place) {
  return "0123456789ABCDEF"[number >> 4 * place & 15];
}

static void fill_record(char record[100], wide random, wide row) {
  for (int i = 0; i < 10; i++)
    record[i] = (char)(random >> 8 * (15 - i));
  memcpy(record + 10, "\x00\x11", 2);
  for (int i = 0; i < 32; i++)
    record[12 + i] = hex_digit(row, 31 - i);
  memcpy(record + 44, "\x88\x99\xAA\xBB", 4);
  for (int i = 0; i < 12; i++)
    memset(record + 48 + 4 * i, hex_digit(random, 11 - i), 4);
  memcpy(record + 96, "\xCC\xDD\xEE\xFF", 4);
}

MR_MAP_SETUP {
  if (param.rows < 0)
    mr_fail("rows must not be negative");
  uint64_t first = (wide)param.rows * mr_task_index() / mr_task_count();
  uint64_t end = (wide)param.rows * (mr_task_index() + 1) / mr_task_count();
  wide random = skip_ahead(first);
  for (uint64_t row = first; row < end; row++) {
    char record[100];
    random = random * multiplier + increment;
    fill_record(record, random, row);
    output(mr_bytes(record, 10), mr_bytes(record + 10, 90));
  }
}

MR_MAP {}
