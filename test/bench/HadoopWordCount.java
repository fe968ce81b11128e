import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.IntWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.map.TokenCounterMapper;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.mapreduce.lib.reduce.IntSumReducer;

/** Hadoop's stock word count on its local runner, two maps at a time. The JVM's start is untimed. */
public class HadoopWordCount {
  public static void main(String[] arguments) throws Exception {
    Configuration settings = new Configuration();
    settings.set("hadoop.tmp.dir", new java.io.File("hadoop").getAbsolutePath());
    settings.setInt("mapreduce.local.map.tasks.maximum", 2);
    settings.setInt("mapreduce.client.completion.pollinterval", 10);
    Job job = Job.getInstance(settings);
    job.setMapperClass(TokenCounterMapper.class);
    job.setCombinerClass(IntSumReducer.class);
    job.setReducerClass(IntSumReducer.class);
    job.setOutputKeyClass(Text.class);
    job.setOutputValueClass(IntWritable.class);
    FileInputFormat.addInputPath(job, new Path(arguments[0]));
    FileOutputFormat.setOutputPath(job, new Path(arguments[1]));
    long started = System.nanoTime();
    if (!job.waitForCompletion(false)) System.exit(1);
    System.out.println("seconds " + (System.nanoTime() - started) / 1e9);
  }
}
