/* Checks that records are in order, and sums their CRC-32s. Map tasks boil their input down to runs
 * of ascending keys. Equal keys keep input order, so reduce meets the runs as they stood, and
 * reports each that starts below the end of the last. */
#define MR_JOB teravalidate
#define MR_INPUT (key, BLOB), (value, BLOB)
#define MR_KEY (all, INTEGER)
#define MR_VALUE (first, BLOB), (last, BLOB), (records, INTEGER), (checksum, INTEGER)
#define MR_OUTPUT (name, TEXT), (value, ANY)
#include <mapreduce.h>

enum { KEY_SIZE = 10 };

typedef struct {
  char first[KEY_SIZE], last[KEY_SIZE];
  int64_t records;
  uint64_t checksum;
} ascending_run;

MR_MAP_STATE(ascending_run run;);

static uint32_t crc_table[256];

MR_INIT {
  for (uint32_t byte = 0; byte < 256; byte++) {
    uint32_t crc = byte;
    for (int bit = 0; bit < 8; bit++)
      crc = crc >> 1 ^ (crc & 1 ? 0xEDB88320 : 0);
    crc_table[byte] = crc;
  }
}

static uint32_t add_to_crc(uint32_t crc, mr_text bytes) {
  for (size_t i = 0; i < bytes.size; i++)
    crc = crc >> 8 ^ crc_table[(crc ^ (unsigned char)bytes.data[i]) & 255];
  return crc;
}

static void end_run(ascending_run *run) {
  emit(0, mr_bytes(run->first, KEY_SIZE), mr_bytes(run->last, KEY_SIZE), run->records,
       run->checksum);
  *run = (ascending_run){0};
}

MR_MAP {
  uint32_t crc = ~add_to_crc(add_to_crc(~0U, in.key), in.value);
  if (in.key.size != KEY_SIZE) {
    end_run(&state.run);
    emit(0, in.key, in.key, 1, crc);
    return;
  }
  if (memcmp(in.key.data, state.run.last, KEY_SIZE) < 0)
    end_run(&state.run);
  if (!state.run.records++)
    memcpy(state.run.first, in.key.data, KEY_SIZE);
  memcpy(state.run.last, in.key.data, KEY_SIZE);
  state.run.checksum += crc;
}

MR_MAP_CLEANUP {
  end_run(&state.run);
}

MR_REDUCE {
  char last[KEY_SIZE] = {0};
  long long record = 1;
  uint64_t checksum = 0;
  for (; next_value(); record += value.records) {
    checksum += value.checksum;
    if (value.first.size != KEY_SIZE) {
      output("error", mr_format("record %lld has a key of %zu bytes", record, value.first.size));
    } else if (value.records) {
      if (memcmp(value.first.data, last, KEY_SIZE) < 0)
        output("error", mr_format("record %lld is out of order", record));
      memcpy(last, value.last.data, KEY_SIZE);
    }
  }
  output("checksum", checksum);
}
