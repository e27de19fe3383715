//go:build ignore

// This program rebuilds the committed jars, with the javac of $JAVA_HOME or else of $PATH.
package main

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"softstop.example/softstop/orchestrate/java/internal/jars"
)

func main() {
	log.SetFlags(0)
	javac := "javac"
	if home := os.Getenv("JAVA_HOME"); home != "" {
		javac = filepath.Join(home, "bin", "javac")
	}
	version, _ := exec.Command(javac, "-version").CombinedOutput()
	if !strings.Contains(string(version), fmt.Sprint("javac ", jars.JDK)) {
		log.Fatalf("%s is not from JDK %d\nhint: set JAVA_HOME", javac, jars.JDK)
	}
	built, err := jars.Build(javac, "src")
	if err != nil {
		log.Fatal(err)
	}
	for name, data := range built {
		if err := os.WriteFile(name, data, 0o644); err != nil {
			log.Fatal(err)
		}
	}
}
