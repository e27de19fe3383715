# The Spring Boot apps, brokers and servers that the tests of JVMs stop.
programs=../orchestrate/java/javatest/maven
version=$(cd "$programs" && find . -type f | sort | xargs sha256sum)
if [ "$(cat "$tools/java/version" 2>/dev/null)" != "$version" ]; then
  after_debian
  rm -rf "$tools/java"
  cp -r "$programs" "$tools/java"
  MAVEN_OPTS='-XX:TieredStopAtLevel=1 -XX:+UseSerialGC' \
    mvn --batch-mode --quiet --threads 4 --file "$tools/java" -Dmaven.repo.local="$tools/maven" package
  echo "$version" >"$tools/java/version"
fi
