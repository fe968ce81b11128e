-- Visits to a web site, straight from its log.
.load build/mapreduce
.mode box

SELECT mr_add('build/examples.so') AS plugin;
CREATE VIRTUAL TABLE sessions USING mapreduce(plugin = 'examples.so:sessions');
SELECT client, datetime(started, 'unixepoch') AS started, seconds, requests
FROM sessions('file:examples/data/access.log');
