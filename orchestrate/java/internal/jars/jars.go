// Package jars builds the Java library and agent, to the same bytes every time.
package jars

import (
	"archive/zip"
	"bytes"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// JDK is the major version whose javac builds the jars. Another's class files differ.
const JDK = 17

const launcher = "softstop/agent/Launcher.class"

const manifest = "Manifest-Version: 1.0\r\n" +
	"Automatic-Module-Name: softstop\r\n" +
	"Premain-Class: softstop.agent.Launcher\r\n" +
	"Agent-Class: softstop.agent.Launcher\r\n\r\n"

// Compile compiles every Java file under src to Java 8 classes in out. A warning is an error.
func Compile(javac, src, out, classPath string) error {
	sources, err := files(src, ".java")
	if err != nil {
		return err
	}
	args := []string{"-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC", "-Xlint:all,-options,-path", "-Werror", "--release", "8",
		"-encoding", "UTF-8", "-proc:none", "-cp", out + string(filepath.ListSeparator) + classPath, "-d", out}
	for _, source := range sources {
		args = append(args, filepath.Join(src, source))
	}
	if output, err := exec.Command(javac, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", javac, err, output)
	}
	return nil
}

// Build compiles src, and returns the jars by file name.
func Build(javac, src string) (map[string][]byte, error) {
	out, err := os.MkdirTemp("", "softstop-classes")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(out)
	if err := Compile(javac, src, out, out); err != nil {
		return nil, err
	}
	classes, err := files(out, ".class")
	if err != nil {
		return nil, err
	}
	jars := map[string][]byte{}
	for name, members := range map[string][]string{"softstop.jar": classes, "launcher.jar": {launcher}} {
		if jars[name], err = pack(out, members); err != nil {
			return nil, err
		}
	}
	return jars, nil
}

func files(dir, suffix string) (names []string, err error) {
	err = fs.WalkDir(os.DirFS(dir), ".", func(name string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(name, suffix) {
			names = append(names, name)
		}
		return err
	})
	return names, err
}

// pack stores the entries uncompressed: that loads faster, and does not depend on a version of the compressor.
func pack(dir string, classes []string) ([]byte, error) {
	var jar bytes.Buffer
	archive := zip.NewWriter(&jar)
	add := func(name string, data []byte) error {
		const february1980 = 2<<5 | 1
		size := uint64(len(data))
		entry, err := archive.CreateRaw(&zip.FileHeader{
			Name: name, ReaderVersion: 10, CreatorVersion: 10, CRC32: crc32.ChecksumIEEE(data), CompressedSize64: size, UncompressedSize64: size,
			ModifiedDate: february1980, //nolint:staticcheck // CreateRaw writes this field, and ignores Modified.
		})
		if err == nil {
			_, err = entry.Write(data)
		}
		return err
	}
	if err := add("META-INF/MANIFEST.MF", []byte(manifest)); err != nil {
		return nil, err
	}
	for _, name := range classes {
		data, err := os.ReadFile(filepath.Join(dir, name))
		if err == nil {
			err = add(name, data)
		}
		if err != nil {
			return nil, err
		}
	}
	err := archive.Close()
	return jar.Bytes(), err
}
