/* Finds pairs of similar documents without comparing every pair, by MinHash.
 *
 * A document's signature is, for each of many hash functions, the least hash of any three words in
 * a row. The share of places where two signatures agree estimates the share of such phrases that
 * the documents have in common. Only documents that agree on a whole band of the signature meet in
 * reduce: 99.98% of the pairs that are 70% alike do, and 0.3% of those that are 10% alike. */
#define MR_JOB near_duplicates
#define MR_INPUT (id, INTEGER), (body, TEXT)
#define MR_KEY (band, INTEGER), (hashes, BLOB), (id, INTEGER)
#define MR_GROUP_BY band, hashes
#define MR_VALUE (signature, BLOB)
#define MR_OUTPUT (a, INTEGER), (b, INTEGER), (similarity, REAL)
#define MR_PARAMS (threshold, REAL, MR_DEFAULT(0.7))
#include <mapreduce.h>

enum { BANDS = 32, BAND_WIDTH = 4, PHRASE_WORDS = 3 };

typedef struct document {
  int64_t id;
  uint32_t signature[BANDS][BAND_WIDTH];
  struct document *next;
} document;

static uint64_t mix(uint64_t bits) {
  bits = (bits ^ bits >> 32) * 0x9E3779B97F4A7C15;
  bits = (bits ^ bits >> 29) * 0xBF58476D1CE4E5B9;
  return bits ^ bits >> 32;
}

static uint64_t hash_word(mr_text word) {
  uint64_t hash = 0;
  for (size_t i = 0; i < word.size; i++)
    hash = mix(hash + (unsigned char)word.data[i]);
  return hash;
}

static void add_phrase(document *self, const uint64_t words[PHRASE_WORDS]) {
  uint64_t phrase = mix(mix(mix(words[0]) + words[1]) + words[2]);
  for (int band = 0; band < BANDS; band++)
    for (int i = 0; i < BAND_WIDTH; i++) {
      uint32_t hash = (uint32_t)mix(phrase++);
      if (hash < self->signature[band][i])
        self->signature[band][i] = hash;
    }
}

MR_MAP {
  document self;
  memset(self.signature, 0xFF, sizeof self.signature);
  uint64_t words[PHRASE_WORDS] = {0};
  for (mr_text rest = mr_lower(in.body), word; mr_find(&rest, "[\\pL\\pM\\pN]+", 0, &word);) {
    memmove(words, words + 1, sizeof words - sizeof *words);
    words[PHRASE_WORDS - 1] = hash_word(word);
    add_phrase(&self, words);
  }
  if (!words[PHRASE_WORDS - 1])
    return;
  for (int band = 0; band < BANDS; band++)
    emit(band, mr_bytes(self.signature[band], sizeof self.signature[band]), in.id,
         mr_bytes(self.signature, sizeof self.signature));
}

static int first_shared_band(const document *a, const document *b) {
  int band = 0;
  while (memcmp(a->signature[band], b->signature[band], sizeof a->signature[band]) != 0)
    band++;
  return band;
}

static double similarity(const document *a, const document *b) {
  int same = 0;
  for (int band = 0; band < BANDS; band++)
    for (int i = 0; i < BAND_WIDTH; i++)
      same += a->signature[band][i] == b->signature[band][i];
  return (double)same / (BANDS * BAND_WIDTH);
}

/* A pair meets once for each band that it shares, and is written at the first. */
MR_REDUCE {
  document *earlier = NULL;
  while (next_value()) {
    document *b = mr_alloc(sizeof(document));
    *b = (document){.id = key.id, .next = earlier};
    memcpy(b->signature, value.signature.data, sizeof b->signature);
    for (const document *a = earlier; a; a = a->next)
      if (first_shared_band(a, b) == key.band && similarity(a, b) >= param.threshold)
        output(a->id, b->id, similarity(a, b));
    earlier = b;
  }
}
