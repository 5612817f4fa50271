<!-- Apicurio's POMs name other repositories. This keeps Maven from asking them. -->
<settings>
  <mirrors>
    <mirror>
      <id>nowhere</id>
      <mirrorOf>*,!central</mirrorOf>
      <url>file:///nonexistent</url>
    </mirror>
  </mirrors>
</settings>
