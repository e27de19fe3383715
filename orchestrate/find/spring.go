package find

import (
	"archive/zip"
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v4"

	"softstop.example/softstop/proc"
)

const springKey = "spring.application.name"

// springNames keeps the answer for each JVM, since it may take a look into its jar.
var springNames sync.Map

// springName is the name of a Spring application, from the places that Spring reads in Spring's order, or "".
func springName(p *proc.Process) string {
	if !p.IsJava() || p.Instance() != "" {
		return ""
	}
	key := fmt.Sprint(p.PID, Stamp(p))
	if known, ok := springNames.Load(key); ok {
		return known.(string)
	}
	name := cmp.Or(p.Option("--"+springKey), p.Option("-D"+springKey), p.Getenv("SPRING_APPLICATION_NAME"))
	if name == "" {
		name = nameInJar(p)
	}
	if !isUsable(name) {
		name = ""
	}
	springNames.Store(key, name)
	return name
}

func nameInJar(p *proc.Process) string {
	jar := p.Script()
	if path.Ext(jar) != ".jar" {
		return ""
	}
	file, err := p.View().Open(p.FromCwd(jar), os.O_RDONLY, 0)
	if err != nil {
		return ""
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return ""
	}
	// A Boot jar lists little more than its own classes. A shaded one can list a hundred thousand.
	archive, err := zip.NewReader(&limitedReader{file, 1 << 20}, info.Size())
	if err != nil {
		return ""
	}
	return cmp.Or(
		nameInProperties(readEntry(archive, "application.properties")),
		nameInYAML(readEntry(archive, "application.yml")),
		nameInYAML(readEntry(archive, "application.yaml")),
	)
}

// limitedReader fails once it has read its share of bytes.
type limitedReader struct {
	file io.ReaderAt
	left int
}

func (r *limitedReader) ReadAt(buf []byte, offset int64) (int, error) {
	r.left -= len(buf)
	if r.left < 0 {
		return 0, fs.ErrInvalid
	}
	return r.file.ReadAt(buf, offset)
}

func readEntry(archive *zip.Reader, name string) string {
	at := slices.IndexFunc(archive.File, func(f *zip.File) bool { return f.Name == "BOOT-INF/classes/"+name })
	if at < 0 {
		return ""
	}
	entry, err := archive.File[at].Open()
	if err != nil {
		return ""
	}
	defer entry.Close()
	text, _ := io.ReadAll(io.LimitReader(entry, 256<<10))
	return strings.TrimPrefix(string(text), "\ufeff")
}

func nameInProperties(text string) string {
	for line := range strings.Lines(text) {
		key, value, _ := strings.Cut(strings.Replace(line, ":", "=", 1), "=")
		if strings.TrimSpace(key) == springKey {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

func nameInYAML(text string) string {
	var document struct {
		Flat   string `yaml:"spring.application.name"`
		Spring struct {
			Flat        string `yaml:"application.name"`
			Application struct{ Name string }
		}
	}
	// The documents after the first are for Spring's profiles.
	_ = yaml.NewDecoder(strings.NewReader(text)).Decode(&document)
	return cmp.Or(document.Spring.Application.Name, document.Spring.Flat, document.Flat)
}
