-- Read one partition of a table, and overwrite one partition of another. The others stay.
.load build/mapreduce
.mode box

CREATE TABLE notes(line TEXT, day TEXT);
INSERT INTO notes VALUES ('hello odps', 'mon'), ('hello hello world', 'tue');
CREATE TABLE counts(word TEXT, count INTEGER, day TEXT);
INSERT INTO counts VALUES ('kept', 1, 'mon'), ('stale', 1, 'tue');

SELECT mr_add('build/examples.so') AS plugin;
SELECT mr_run('examples.so:wordcount',
              '{"from": "SELECT line FROM notes WHERE day = ?", "args": ["tue"]}',
              '{"to": "counts", "partition": {"day": "tue"}}',
              '{"mode": "overwrite"}') AS written;
SELECT * FROM counts;
