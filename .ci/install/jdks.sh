for version in 8 11 21 25; do conda_forge "jdk$version" javac "openjdk=$version"; done
