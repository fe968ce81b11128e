"""Prints the commonest words of some files:  python3 wordcount.py 'notes/*.txt'"""

import sqlite3
import sys

import sqlite_mapreduce

db = sqlite3.connect(":memory:")
sqlite_mapreduce.load(db)
sqlite_mapreduce.open_gate(db)  # to define a job, and to read files

db.execute("""
    CREATE VIRTUAL TABLE wordcount USING mapreduce(
      input = 'line TEXT', key = 'word TEXT', value = 'n INTEGER',
      map = `for (mr_text word; mr_next_word(&in.line, &word);) emit(word, 1);`,
      combine = `acc.n += value.n;`)
""")

query = "SELECT word, n FROM wordcount('file:' || ?) ORDER BY n DESC, word LIMIT 3"
for word, n in db.execute(query, (sys.argv[1],)):
    print(word, n)
