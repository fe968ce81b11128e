-- Hadoop's TeraSort, on twice as much data as the memory budget.
.load build/mapreduce
.mode box

SELECT mr_add('build/examples.so') AS plugin;
SELECT mr_run('examples.so:teragen', NULL, 'unsorted', '{"rows": 655360, "mappers": 4}') AS made;
SELECT mr_run('examples.so:terasort', 'unsorted', 'sorted', '{"memory": "32MB"}') AS sorted;
SELECT mr_run('examples.so:teravalidate', 'sorted', 'report') AS reported;
SELECT * FROM report;
