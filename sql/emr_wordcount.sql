-- EMR's word count, from a directory of text to a directory in Hadoop's layout.
-- Run it from the project's root:  sqlite3 < sql/emr_wordcount.sql
-- emr_wordcount_bucket.sql is the same job on an object store.
.load build/mapreduce
.mode box

SELECT mr_add('build/examples.so') AS plugin;
SELECT mr_run('examples.so:wordcount', 'file:examples/data/wordcount02/inputs/',
              'file:build/wordcount02/', '{"mode": "overwrite"}') AS written;

SELECT name, value FROM mr_counters
WHERE name IN ('MAP_INPUT_RECORDS', 'MAP_OUTPUT_RECORDS',
               'REDUCE_INPUT_GROUPS', 'REDUCE_OUTPUT_RECORDS')
ORDER BY name;

.mode list
SELECT readfile('build/wordcount02/part-r-00000');
