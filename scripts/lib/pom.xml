<!-- The jars that scripts/kafka runs. It sets kafka.version, scala.version and the profiles. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>kseek</groupId>
  <artifactId>kafka</artifactId>
  <version>0</version>

  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId>
      <artifactId>kafka_${scala.version}</artifactId>
      <version>${kafka.version}</version>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId>
      <artifactId>slf4j-simple</artifactId>
      <version>1.7.36</version>
    </dependency>
  </dependencies>

  <profiles>
    <profile>
      <id>tools</id>
      <dependencies>
        <dependency>
          <groupId>org.apache.kafka</groupId>
          <artifactId>kafka-tools</artifactId>
          <version>${kafka.version}</version>
        </dependency>
      </dependencies>
    </profile>
    <!-- Kafka before 2.4 comes with ZooKeeper 3.4, which does not work on JDK 17. -->
    <profile>
      <id>newer-zookeeper</id>
      <dependencies>
        <dependency>
          <groupId>org.apache.zookeeper</groupId>
          <artifactId>zookeeper</artifactId>
          <version>3.5.9</version>
          <exclusions>
            <exclusion>
              <groupId>org.slf4j</groupId>
              <artifactId>slf4j-log4j12</artifactId>
            </exclusion>
          </exclusions>
        </dependency>
      </dependencies>
    </profile>
  </profiles>
</project>
