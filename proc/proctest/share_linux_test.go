package proctest

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

func TestMain(m *testing.M) { Main(m) }

// TestSubject is what the next test runs with no namespaces.
func TestSubject(t *testing.T) {
	t.Run("silent", func(t *testing.T) { Start(t, exec.Command("sleep", "600")) })
	t.Run("promising", func(t *testing.T) {
		Anywhere(t)
		t.Run("below", func(t *testing.T) {
			p := Start(t, exec.Command("sh", "-c", `setsid sh -c 'echo $$ ready; exec sleep 600' &`))
			p.Await(t, "ready")
			var orphan int
			_, err := fmt.Sscan(p.Output(), &orphan)
			Must(t, err)
			Equal(t, "the orphan descends", Descends(orphan), !Isolated())
			Equal(t, "what ran the tests descends", Descends(os.Getppid()), false)
			t.Logf("left /proc/%d and %s", orphan, Scratch())
		})
	})
}

func TestWithoutNamespacesOnlyTestsThatPromiseRunAndNothingIsLeft(t *testing.T) {
	cmd := exec.Command(os.Args[0], "-test.v", "-test.run=^TestSubject$")
	cmd.Env = append(os.Environ(), stageVariable+"="+stageRefused)
	out, err := cmd.CombinedOutput()
	left := regexp.MustCompile(`left (\S+) and (\S+)`).FindStringSubmatch(string(out))
	if err != nil || left == nil || !strings.Contains(string(out), "--- SKIP: TestSubject/silent") {
		t.Fatalf("%v:\n%s", err, out)
	}
	for _, path := range left[1:] {
		if _, err := os.Stat(path); err == nil {
			t.Errorf("%s is still there", path)
		}
	}
}
