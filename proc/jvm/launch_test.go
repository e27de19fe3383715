package jvm

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"softstop.example/softstop/proc/inside"
)

func TestMainFromArguments(t *testing.T) {
	files := map[string]string{"options": "-Xmx1g -cp", "all": "# app\n-cp lib \"com.acme.Orders\" serve", "nested": "@all"}
	read := func(name string) (string, error) {
		if text, ok := files[name]; ok {
			return text, nil
		}
		return "", fs.ErrNotExist
	}
	for args, want := range map[string]string{
		"com.acme.Orders -jar other.jar":                  "com.acme.Orders",
		"-jar /srv/orders.jar @all":                       "/srv/orders.jar",
		"-jar -Xmx1g -cp lib app.war --port 80":           "app.war",
		"--add-opens a/b=c --class-path=x -p mods Orders": "Orders",
		"-p mods -m shop/com.acme.Orders":                 "com.acme.Orders",
		"--module shop":                                   "shop",
		"--module=shop/com.acme.Orders x":                 "com.acme.Orders",
		"--source 17 bin/tool":                            "bin/tool",
		"-ea src/Orders.java":                             "src/Orders.java",
		"@options lib Orders":                             "Orders",
		"@all Other":                                      "com.acme.Orders",
		"@nested":                                         "@all",
		"-cp @@lib Orders":                                "Orders",
		"--disable-@files -cp @all Orders":                "Orders",
		"@absent serve":                                   "",
		"@absent -jar orders.jar":                         "orders.jar",
		"-user app -pidfile run/pid -cp lib Daemon":       "Daemon",
		"-version":                                        "",
		"-cp":                                             "",
		"-cp " + strings.Repeat("lib/a.jar:", 10_000) + " Orders": "Orders",
		strings.Repeat("@options ", 66) + "-jar orders.jar":       "",
	} {
		if got := parseLaunch(strings.Fields(args), read).name(); got != want {
			t.Errorf("%.80s: got %q, want %q", args, got, want)
		}
	}
	if got := Main(0, []string{"/usr/bin/java", "-jar", "orders.jar"}) + Main(0, nil); got != "orders.jar" {
		t.Errorf("with no process to read: %q", got)
	}
}

func TestMainFromTheJVMsRecord(t *testing.T) {
	for command, want := range map[string]string{
		"com.acme.Orders in.jar":         "com.acme.Orders",
		"shop/com.acme.Orders":           "com.acme.Orders",
		"lib/orders.jar other.jar":       "lib/orders.jar",
		"/srv/my app/orders.jar --x":     "/srv/my app/orders.jar",
		"/srv/orders --plugin extra.jar": "/srv/orders",
	} {
		if got := parseCommand(command).name(); got != want {
			t.Errorf("%s: got %q, want %q", command, got, want)
		}
	}
}

func TestMainBehindAnArgumentFile(t *testing.T) {
	eachJDK(t, 11, func(t *testing.T, j jdk) {
		jar := j.jar(t)
		long := strings.Repeat("absent.jar:", 10_000)
		cases := map[string]string{
			"-XX:-UsePerfData\r\n-cp \"" + long + "\\\r\n   " + jar + "\" # app\r\ncom.acme.App": "com.acme.App",
			"-jar -Xss1m " + jar:                      jar,
			"-p " + jar + " -m orders/com.acme.App x": "com.acme.App",
		}
		if source, _ := filepath.Abs("testdata/com/acme/App.java"); j == 25 {
			cases[fmt.Sprintf("%q", source)] = source
		}
		for text, want := range cases {
			cmd := j.java(t, "@args", "serve")
			cmd.Env = append(cmd.Env, "JDK_JAVA_OPTIONS=--add-modules java.logging")
			file := filepath.Join(cmd.Dir, "args")
			write(t, file, text)
			p := ready(t, cmd)
			named := func(when, want string) {
				if got := Main(p.PID, cmd.Args); got != want {
					t.Errorf("%.60s, %s: got %q, want %q", text, when, got, want)
				}
			}
			named("as launched", want)
			if strings.Contains(text, "-UsePerfData") {
				other, _ := readImage(ready(t, j.app(t, "")).PID)
				stale, _ := os.ReadFile(other.perfData)
				write(t, filepath.Join(filepath.Dir(other.perfData), fmt.Sprint(p.PID)), string(stale))
				named("beside a stale hsperfdata file", want)
				want = ""
			} else {
				write(t, file, "com.acme.Next")
				named("edited since", want)
			}
			os.Remove(file)
			named("removed since", want)
		}
	})
}

func TestArgumentFilesSplitAsTheLauncherDoes(t *testing.T) {
	t.Parallel()
	const text = "com.acme.App\t'it\"s'\f\"a\\tb\\\\\\q\" c:\\d \"\" x\"y z\"w \"open\r\n" +
		"lost#comment\n\"kept\"#comment\n joined \"line \\\n   goes on\" last"
	cmd := jdk(21).java(t, "-cp", "JAR", "@args")
	write(t, filepath.Join(cmd.Dir, "args"), text)
	p := ready(t, cmd)
	loaded, _ := readImage(p.PID)
	want := readCounters(inside.View{}, loaded)["sun.rt.javaCommand"]
	if got := strings.Join(splitArgFile(text), " "); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestQuotedArgumentsSurviveAFile(t *testing.T) {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`)
	rapid.Check(t, func(t *rapid.T) {
		words := rapid.SliceOf(rapid.StringOf(rapid.RuneFrom([]rune("an \t\r\n\"'\\#@é")))).Draw(t, "words")
		var text string
		for _, word := range words {
			text += `"` + escape.Replace(word) + `"` + rapid.SampledFrom([]string{" ", "\r\n", " # it's\n"}).Draw(t, "gap")
		}
		if got := splitArgFile(text); !slices.Equal(got, words) {
			t.Fatalf("%q gave %q", text, got)
		}
	})
}
