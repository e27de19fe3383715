package roll

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"softstop.example/softstop/proc/proctest"
	"softstop.example/softstop/ui/e2e"
)

// follow writes the files of a section of docs/roll.md, and returns its commands.
func (s *site) follow(heading string) (commands []string) {
	s.t.Helper()
	page, err := os.ReadFile(filepath.Join(e2e.Root(), "docs", "roll.md"))
	proctest.Must(s.t, err)
	_, section, _ := strings.Cut(string(page), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	section = strings.NewReplacer("/srv/shop", "$DIR", "8080", "<web>", "8081", "<a>", "8082", "<b>").Replace(section)
	for i, part := range strings.Split(section, "```") {
		language, block, _ := strings.Cut(part, "\n")
		title, _, _ := strings.Cut(block, "\n")
		switch {
		case i%2 == 0:
		case language == "sh":
			commands = append(commands, strings.Split(strings.TrimSpace(block), "\n")...)
		default:
			s.write(strings.TrimPrefix(title, "# "), block)
		}
	}
	if len(commands) != 2 {
		s.t.Fatalf("%s has the commands %q, and not a start and a restart", heading, commands)
	}
	return commands
}

func TestTheGuide(t *testing.T) {
	t.Parallel()
	for heading, prepare := range map[string]func(*site){
		"Two Tomcats behind nginx": func(s *site) {
			proctest.Need(s.t, "nginx")
			s.tomcat("a")
			s.tomcat("b")
		},
		"Two gunicorns behind haproxy": func(s *site) {
			for _, program := range []string{"gunicorn", "haproxy", "socat"} {
				proctest.Need(s.t, program)
			}
			// Each start outlasts the hold, and haproxy's retries after it.
			s.write("gunicorn.conf.py", "import os, time\nif os.path.exists('slow'): time.sleep(4)\n")
		},
	} {
		t.Run(heading, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			prepare(s)
			commands := s.follow(heading)
			e2e.Start(t, s.shell(commands[0])).Exits(0)
			restart := strings.Fields(commands[1])[1:]
			if strings.Contains(heading, "haproxy") {
				restart = append(restart, "--hold", "200ms")
			}
			s.write("slow", "").failsNone(restart...)
		})
	}
}
