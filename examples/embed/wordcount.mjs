// Prints the commonest words of some files:  node wordcount.mjs 'notes/*.txt'
import { DatabaseSync } from "node:sqlite";
import { load, openGate } from "sqlite-mapreduce";

const db = new DatabaseSync(":memory:", { allowExtension: true });
load(db);
openGate(db); // to define a job, and to read files

db.exec(`
  CREATE VIRTUAL TABLE wordcount USING mapreduce(
    input = 'line TEXT', key = 'word TEXT', value = 'n INTEGER',
    map = 'for (mr_text word; mr_next_word(&in.line, &word);) emit(word, 1);',
    combine = 'acc.n += value.n;')
`);

const query = "SELECT word, n FROM wordcount('file:' || ?) ORDER BY n DESC, word LIMIT 3";
for (const { word, n } of db.prepare(query).iterate(process.argv[2])) {
  console.log(`${word} ${n}`);
}
