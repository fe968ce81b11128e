-- Iteration: run a job again and again on its own output, until its counter reaches 0.
.load build/mapreduce
.mode box

SELECT mr_add('build/examples.so') AS plugin;
SELECT mr_run('examples.so:countdown_start', NULL, 'remaining') AS written;

-- An application would loop in its own language. In SQL, the loop is a recursive query.
WITH RECURSIVE loop(step, input, written) AS (
  SELECT 0, '{"input": null, "previous": "remaining"}', NULL
  UNION ALL
  SELECT step + 1, input, mr_run('examples.so:countdown', input, 'remaining', '{"mode": "overwrite"}')
  FROM loop
  WHERE step = 0 OR mr_counter('countdown', iif(step, 'value', NULL)) > 0
)
SELECT max(step) AS steps FROM loop;

SELECT value, (SELECT count(*) FROM mr_runs) AS runs FROM remaining;
