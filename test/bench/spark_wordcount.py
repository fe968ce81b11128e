"""Word count as Spark's own DataFrame job: spark_wordcount.py INPUT OUTPUT MASTER RUNS

It prints the time of the last run, which leaves out Spark's start; and, if there are several, the
JVM's warming up.
"""
import sys
import time

from pyspark.sql import SparkSession, functions

source, output, master, runs = sys.argv[1:]
spark = (
    SparkSession.builder.master(master)
    .config("spark.ui.enabled", "false")
    .config("spark.driver.memory", "4g")
    .config("spark.sql.shuffle.partitions", "2")
    .getOrCreate()
)
for _ in range(int(runs)):
    started = time.monotonic()
    words = spark.read.text(source).select(functions.explode(functions.split("value", " ")))
    words.groupBy("col").count().write.csv(output, mode="overwrite", sep="\t")
    seconds = time.monotonic() - started
spark.stop()
print(f"seconds {seconds:.6f}")
