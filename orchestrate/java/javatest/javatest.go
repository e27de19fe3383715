// Package javatest makes the Java apps that tests stop. Its callers run under proctest.Main, whose scratch folder ends with them.
//
// Each command has a folder of its own, in which Open makes the files that the apps wait for. Each app prints "ready".
package javatest

import (
	"embed"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"softstop.example/softstop/orchestrate/java"
	"softstop.example/softstop/orchestrate/java/internal/jars"
	"softstop.example/softstop/proc/proctest"
)

//go:embed testdata
var sources embed.FS

// home holds the sources, the jar, and a folder of classes for each folder of sources.
var home = sync.OnceValues(func() (string, error) {
	dir, err := os.MkdirTemp(proctest.Scratch(), "java")
	if err != nil {
		return "", err
	}
	if err := os.Chmod(dir, 0o755); err != nil {
		return "", err
	}
	if err := os.CopyFS(dir, sources); err != nil {
		return "", err
	}
	return dir, os.WriteFile(filepath.Join(dir, "softstop.jar"), java.Jar, 0o644)
})

// Jar is the path of the library's jar.
func Jar(t testing.TB) string {
	t.Helper()
	dir, err := home()
	proctest.Must(t, err)
	return filepath.Join(dir, "softstop.jar")
}

// Compile compiles the Java files under src, with the checks that the library passes, and returns their folder.
func Compile(t testing.TB, src string, classPath ...string) string {
	t.Helper()
	javac := filepath.Join(proctest.JDK(t, jars.JDK), "javac")
	out, path := filepath.Join(src, "classes"), join(append(classPath, Jar(t)))
	once, _ := compiled.LoadOrStore(src, sync.OnceValue(func() error { return jars.Compile(javac, src, out, path) }))
	proctest.Must(t, once.(func() error)())
	return out
}

var compiled sync.Map

func classes(t testing.TB, group string, classPath ...string) string {
	t.Helper()
	return Compile(t, filepath.Join(filepath.Dir(Jar(t)), "testdata", group), classPath...)
}

func join(classPath []string) string { return strings.Join(classPath, string(filepath.ListSeparator)) }

func debian(t testing.TB, names ...string) (paths []string) {
	t.Helper()
	for _, name := range names {
		path := "/usr/share/java/" + name + ".jar"
		if _, err := os.Stat(path); err != nil {
			proctest.Missing(t, path)
		}
		paths = append(paths, path)
	}
	return paths
}

// Java runs a main class on a small JVM.
func Java(t testing.TB, jdk int, classPath []string, main string, args ...string) *exec.Cmd {
	t.Helper()
	return small(t, jdk, append([]string{"-cp", join(classPath), main}, args...)...)
}

func small(t testing.TB, jdk int, args ...string) *exec.Cmd {
	t.Helper()
	flags := []string{"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx256m"}
	cmd := exec.Command(filepath.Join(proctest.JDK(t, jdk), "java"), append(flags, args...)...)
	cmd.Dir = proctest.Dir(t)
	return cmd
}

// With adds options for the JVM.
func With(cmd *exec.Cmd, options ...string) *exec.Cmd {
	cmd.Args = append(append([]string{cmd.Args[0]}, options...), cmd.Args[1:]...)
	return cmd
}

// Open lets an app pass the gates of these names.
func Open(t testing.TB, cmd *exec.Cmd, gates ...string) {
	t.Helper()
	for _, gate := range gates {
		proctest.Must(t, os.WriteFile(filepath.Join(cmd.Dir, gate), nil, 0o644))
	}
}

// Plain runs a scenario of com.acme.Plain, which has no library.
func Plain(t testing.TB, jdk int, scenario ...string) *exec.Cmd {
	t.Helper()
	return Java(t, jdk, []string{classes(t, "apps")}, "com.acme.Plain", scenario...)
}

// Careless runs scenarios of com.acme.Careless, which keeps a ledger of its work.
func Careless(t testing.TB, jdk int, scenarios ...string) *exec.Cmd {
	t.Helper()
	return Java(t, jdk, []string{classes(t, "apps")}, "com.acme.Careless", scenarios...)
}

// Library runs a scenario of com.acme.Library.
func Library(t testing.TB, jdk int, scenario string) *exec.Cmd {
	t.Helper()
	return Java(t, jdk, []string{classes(t, "apps"), Jar(t)}, "com.acme.Library", scenario)
}

// Orders runs an HTTP service whose shutdown is "ordered" by the library or left to "plain" hooks.
func Orders(t testing.TB, jdk, port int, shutdown string) *exec.Cmd {
	t.Helper()
	return Java(t, jdk, []string{classes(t, "apps"), Jar(t)}, "com.acme.Orders", fmt.Sprint(port), shutdown)
}

// Spring runs a context that is closed by the "library" or by Spring's "plain" hook.
func Spring(t testing.TB, jdk int, shutdown string) *exec.Cmd {
	t.Helper()
	path := append(debian(t, "spring3-core", "spring3-beans", "spring3-context", "spring3-expression", "spring3-aop", "commons-logging"), classes(t, "apps"), Jar(t))
	return Java(t, jdk, append(path, classes(t, "spring", path...)), "com.acme.Shop", shutdown)
}

// Jetty runs a server that answers a request for /NAME once the gate NAME is open.
func Jetty(t testing.TB, jdk, port int) *exec.Cmd {
	t.Helper()
	path := append(debian(t, "jetty9-server", "jetty9-http", "jetty9-io", "jetty9-util", "servlet-api"), classes(t, "apps"))
	return Java(t, jdk, append(path, classes(t, "jetty", path...)), "com.acme.Site", fmt.Sprint(port))
}

// TomcatReady is what Tomcat prints in place of "ready".
const TomcatReady = "Server startup in"

// Tomcat runs Debian's Tomcat, which answers a request for /NAME once the gate NAME is open.
func Tomcat(t testing.TB, jdk, port int) *exec.Cmd {
	t.Helper()
	const tomcat = "/usr/share/tomcat10"
	proctest.Need(t, tomcat+"/bin/catalina.sh")
	apps := classes(t, "apps")
	servlet := classes(t, "tomcat", append(debian(t, "tomcat10-servlet-api"), apps)...)
	cmd := Java(t, jdk, []string{tomcat + "/bin/bootstrap.jar", tomcat + "/bin/tomcat-juli.jar"}, "org.apache.catalina.startup.Bootstrap", "start")
	webInf := filepath.Join(cmd.Dir, "webapps/ROOT/WEB-INF")
	proctest.Must(t, os.CopyFS(webInf+"/classes", os.DirFS(apps)))
	proctest.Must(t, os.CopyFS(webInf+"/classes", os.DirFS(servlet)))
	proctest.Must(t, os.Mkdir(cmd.Dir+"/conf", 0o755))
	for name, dir := range map[string]string{"web.xml": webInf, "server.xml": cmd.Dir + "/conf"} {
		data, err := fs.ReadFile(sources, "testdata/tomcat/"+name)
		proctest.Must(t, err)
		proctest.Must(t, os.WriteFile(filepath.Join(dir, name), data, 0o644))
	}
	proctest.Must(t, os.Symlink(tomcat+"/etc/catalina.properties", cmd.Dir+"/conf/catalina.properties"))
	return With(cmd, "-Dcatalina.home="+tomcat, "-Dcatalina.base="+cmd.Dir, fmt.Sprint("-Dport=", port), "-Duser.language=en",
		"-Djava.util.logging.manager=org.apache.juli.ClassLoaderLogManager")
}
