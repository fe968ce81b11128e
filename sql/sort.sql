-- MaxCompute's Sort: load a file into a table, and sort it into another.
-- Run it from the project's root:  sqlite3 < sql/sort.sql
.load build/mapreduce
.mode box

CREATE TABLE ss_in(key BIGINT, value BIGINT);
CREATE TABLE ss_out(key BIGINT, value BIGINT);
SELECT mr_add('build/examples.so') AS plugin;
SELECT mr_upload('examples/data/data.txt', 'ss_in') AS uploaded;

SELECT mr_run('examples.so:sort', 'ss_in', 'ss_out') AS written;
SELECT * FROM ss_out;
