/* Splits a web server's log into each client's visits: a pause of over `gap` seconds ends one. The
 * log may be in any order, since the shuffle sorts each client's requests by time. */
#undef _GNU_SOURCE
#define _GNU_SOURCE 1 /* for strptime and timegm */

#define MR_JOB sessions
#define MR_INPUT (line, TEXT)
#define MR_KEY (client, TEXT), (time, INTEGER)
#define MR_GROUP_BY client
#define MR_OUTPUT (client, TEXT), (started, INTEGER), (seconds, INTEGER), (requests, INTEGER)
#define MR_PARAMS (gap, INTEGER, MR_DEFAULT(1800))
#include <mapreduce.h>

#include <time.h>

/* 192.0.2.1 - - [17/May/2015:10:05:03 +0000] "GET / HTTP/1.1" ... */
MR_MAP {
  mr_text client, ignored, stamp;
  struct tm when = {0};
  if (!mr_next_word(&in.line, &client) || !mr_next_field(&in.line, '[', &ignored) ||
      !mr_next_field(&in.line, ']', &stamp) || !strptime(mr_cstr(stamp), "%d/%b/%Y:%T %z", &when))
    mr_reject("expected a client and a [time], as in the Common Log Format");
  long zone = when.tm_gmtoff;
  emit(client, timegm(&when) - zone);
}

MR_REDUCE {
  int64_t started = key.time, latest = key.time, requests = 0;
  while (next_value()) {
    if (key.time - latest > param.gap) {
      output(key.client, started, latest - started, requests);
      started = key.time;
      requests = 0;
    }
    latest = key.time;
    requests++;
  }
  output(key.client, started, latest - started, requests);
}
