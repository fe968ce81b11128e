-- MaxCompute's Upload: a map-only job copies a resource into a table.
-- Run it from the project's root:  sqlite3 < sql/upload.sql
.load build/mapreduce
.mode box

CREATE TABLE mr_empty(key BIGINT, value STRING);
CREATE TABLE mr_upload_src(key BIGINT, value STRING);
SELECT mr_add('build/examples.so') AS plugin, mr_add('examples/data/import.txt') AS file;

SELECT mr_run('examples.so:upload', 'mr_empty', 'mr_upload_src',
              '{"import.filename": "import.txt"}') AS written;
SELECT * FROM mr_upload_src;

-- The same, with the setting in a Hadoop configuration file
SELECT mr_run('examples.so:upload', 'mr_empty', 'mr_upload_src',
              '{"conf_file": "examples/data/upload.xml", "mode": "overwrite"}') AS written;
SELECT * FROM mr_upload_src;
