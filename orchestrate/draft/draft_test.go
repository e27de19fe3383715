package draft

import (
	"maps"
	"os/exec"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"softstop.example/softstop/orchestrate/config"
)

// hostile draws the texts that mean something to a shell, to YAML or to a terminal, and bytes that are not UTF-8.
var hostile = rapid.Custom(func(t *rapid.T) string {
	pieces := []string{
		"a", "=", " ", "'", `"`, `\`, "$HOME", "$(echo)", "`", ";", "*", "~", "#", ": ", "- ", "!", "&", "%", "{", "null", "1",
		"\n", "\r", "\t", "\x1b", "\u00a0", "\u2028", "\ufeff", "\ufffd", "é", "\xff",
	}
	return strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 5).Draw(t, "pieces"), "")
})

func TestTextFromAProcessStaysText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		args := rapid.SliceOfN(hostile, 1, 4).Draw(t, "args")
		s := &Service{guess: hostile.Draw(t, "guess")}
		s.Name, s.Selector.Match = freeName(hostile.Draw(t, "name"), nil), exactly(strings.Join(args, " "))
		s.Start = shellLine(append([]string{"printf", `%s\0`}, args...))
		s.Env = map[string]string{"NOTE": strings.ToValidUTF8(hostile.Draw(t, "value"), "?")}
		s.todo("%s", hostile.Draw(t, "todo"))

		source, err := Render([]*Service{s})
		if err != nil {
			t.Fatal(err)
		}
		file, err := config.Parse("softstop.yaml", source)
		if err != nil {
			t.Fatalf("%v in\n%s", err, source)
		}
		read := file.Service(s.Name)
		if !maps.Equal(read.Env, s.Env) || !read.Selector.Match.MatchString(strings.Join(args, " ")) {
			t.Fatalf("the variable or the pattern has changed in\n%s", source)
		}
		given, err := exec.Command("sh", "-c", read.Start).Output()
		if err != nil || string(given) != strings.Join(args, "\x00")+"\x00" {
			t.Fatalf("%s gives %q (%v)", read.Start, given, err)
		}
	})
}

func TestNoDependencyMakesACircle(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var services []*Service
		for range 5 {
			s := &Service{}
			s.Name, s.Selector.Name = freeName("app", services), "app"
			services = append(services, s)
		}
		for _, s := range services {
			for _, i := range rapid.SliceOf(rapid.IntRange(0, 4)).Draw(t, "calls") {
				s.dependOn(services[i:i+1], "connected")
			}
		}
		source, _ := Render(services)
		if _, err := config.Parse("softstop.yaml", source); err != nil {
			t.Fatalf("%v in\n%s", err, source)
		}
	})
}
