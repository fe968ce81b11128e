-- Talend's tJavaMR word count: the columns and both bodies are written inline.
-- Run it from the project's root:  sqlite3 < sql/talend_wordcount.sql
.load build/mapreduce
.mode box

CREATE TABLE lines(record TEXT);
INSERT INTO lines VALUES ('Hello world goodbye world'), ('Hello hadoop bye Hadoop');

CREATE VIRTUAL TABLE wordcount USING mapreduce(
  input  = 'record TEXT',
  key    = 'word_mr TEXT',
  value  = 'count_mr INTEGER',
  output = 'word_output TEXT, count_output INTEGER',
  map    = `for (mr_text word; mr_next_word(&in.record, &word);)
              emit(mr_upper(word), 1);`,
  reduce = `int64_t total = 0;
            while (next_value())
              total += value.count_mr;
            output(key.word_mr, total);`
);

SELECT * FROM wordcount('lines');
