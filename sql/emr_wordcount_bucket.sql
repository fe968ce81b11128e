-- EMR's word count, with the plugin, the input and the output in a bucket. Put build/examples.so in
-- its emr/jars/, and examples/data/wordcount02/ in its emr/datas/. Set the store's keys and endpoint
-- in the environment, and run this from the project's root:
--
--   sqlite3 -cmd ".parameter set @bucket oss://my-bucket" < sql/emr_wordcount_bucket.sql
.load build/mapreduce
.mode box

SELECT mr_add(@bucket || '/emr/jars/examples.so') AS plugin;
SELECT mr_trust('examples.so') IS NOT NULL AS trusted;
SELECT mr_run('examples.so:wordcount', @bucket || '/emr/datas/wordcount02/inputs/',
              @bucket || '/emr/datas/wordcount02/outputs/', '{"mode": "overwrite"}') AS written;

CREATE TEMP TABLE counts(word TEXT, count INTEGER);
SELECT mr_upload(@bucket || '/emr/datas/wordcount02/outputs/', 'counts',
                 '{"format": "tsv"}') AS read_back;
SELECT * FROM counts;
