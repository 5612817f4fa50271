<!-- Builds an Apicurio Registry that keeps its data in memory. Maven Central has only its parts. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <!-- The parent pins the versions that the server was built with. -->
  <parent>
    <groupId>io.apicurio</groupId>
    <artifactId>apicurio-registry</artifactId>
    <version>2.3.1.Final</version>
    <relativePath/>
  </parent>
  <groupId>kseek</groupId>
  <artifactId>registry</artifactId>

  <properties>
    <quarkus.profile>prod</quarkus.profile>
    <quarkus.index-dependency.app.group-id>io.apicurio</quarkus.index-dependency.app.group-id>
    <quarkus.index-dependency.app.artifact-id>apicurio-registry-app</quarkus.index-dependency.app.artifact-id>
    <quarkus.arc.exclude-types>DynamicConfigPropertyIndexImpl,DynamicConfigStartup,io.apicurio.registry.rest.v2.AdminResourceImpl</quarkus.arc.exclude-types>
  </properties>

  <dependencies>
    <dependency>
      <groupId>io.apicurio</groupId>
      <artifactId>apicurio-registry-app</artifactId>
      <version>${project.version}</version>
      <exclusions>
        <exclusion>
          <groupId>com.github.everit-org.json-schema</groupId>
          <artifactId>*</artifactId>
        </exclusion>
        <!-- Its build step is not served, and only the admin API needs it. -->
        <exclusion>
          <groupId>io.apicurio</groupId>
          <artifactId>apicurio-common-app-components-config-index</artifactId>
        </exclusion>
      </exclusions>
    </dependency>
    <!-- The excluded library, under the name that it has in Maven Central. -->
    <dependency>
      <groupId>com.github.erosb</groupId>
      <artifactId>everit-json-schema</artifactId>
      <version>1.14.1</version>
    </dependency>
  </dependencies>
</project>
