<configuration>
  <property>
    <name>import.filename</name>
    <value>import.txt</value>
  </property>
</configuration>
