-- An inverted index with stop words, and near-duplicates, over a few notices.
.load build/mapreduce
.mode box

CREATE TABLE notices(id INTEGER PRIMARY KEY, body TEXT);
SELECT mr_upload('examples/data/notices.csv', 'notices') AS uploaded;
SELECT mr_add('build/examples.so') AS plugin, mr_add('examples/data/stop_words.txt') AS file;

SELECT mr_run('examples.so:inverted_index',
              '{"input": "notices", "stop": "resource:stop_words.txt"}', 'postings') AS words;
SELECT * FROM postings WHERE word IN ('bicycles', 'library', 'the');

CREATE VIRTUAL TABLE near_duplicates USING mapreduce(plugin = 'examples.so:near_duplicates');
SELECT a, b, round(similarity, 2) AS similarity FROM near_duplicates('notices') ORDER BY a, b;
