package jvm

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"softstop.example/softstop/orchestrate/java/javatest"
	"softstop.example/softstop/proc/proctest"
	"softstop.example/softstop/ui/e2e"
)

func TestEveryLaunchIsNamed(t *testing.T) {
	t.Parallel()
	usual := javatest.Plain(t, 17).Args
	classes, dir := usual[slices.Index(usual, "-cp")+1], proctest.Dir(t)
	var jar bytes.Buffer
	archive := zip.NewWriter(&jar)
	manifest, _ := archive.Create("META-INF/MANIFEST.MF")
	fmt.Fprint(manifest, "Manifest-Version: 1.0\nMain-Class: com.acme.Plain\n")
	proctest.Must(t, errors.Join(archive.AddFS(os.DirFS(classes)), archive.Close(),
		os.WriteFile(filepath.Join(dir, "shop.jar"), jar.Bytes(), 0o644),
		os.WriteFile(filepath.Join(dir, "args"), []byte("-cp shop.jar # the app\r\ncom.acme.Plain\r\n"), 0o644)))

	class, file := []string{"com.acme.Plain", "Plain"}, []string{"shop.jar", "shop"}
	for launch, names := range map[string][]string{
		"-cp LONG:shop.jar com.acme.Plain":   class,
		"-Xss1m -jar shop.jar":               file,
		"-jar -Xss1m shop.jar":               file,
		"@args":                              class,
		"-p shop.jar -m shop/com.acme.Plain": class,
	} {
		t.Run(launch, func(t *testing.T) {
			cmd := javatest.Plain(t, 17)
			launch = strings.Replace(launch, "LONG", strings.Repeat("absent.jar:", 10_000), 1)
			cmd.Dir, cmd.Args = dir, slices.Concat(usual[:1], strings.Fields(launch), []string{"nothing", "other.jar"})
			a := start(t, cmd)
			for _, name := range names {
				found := strings.Join(strings.Fields(e2e.Run(t, 0, "find", name).Stdout()), " ")
				holds(t, " "+found, " "+a.pid+" "+names[0]+" ")
			}
			e2e.Run(t, 1, "find", "other.jar")
		})
	}
}
