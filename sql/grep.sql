-- A pipeline: count a pattern's matches, then put the commonest first, with no table between.
.load build/mapreduce
.mode box

CREATE TABLE cells(key TEXT, value TEXT);
INSERT INTO cells VALUES ('hello', 'odps'), ('hello', 'world');

SELECT mr_add('build/examples.so') AS plugin;
CREATE VIRTUAL TABLE grep USING mapreduce(pipeline = 'examples.so:grep, examples.so:by_count');
SELECT * FROM grep('cells', '{"pattern": "hello"}');
