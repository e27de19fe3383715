package supervisortest

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"sync"

	"softstop.example/softstop/proc/proctest"
)

// podmanFiles set Podman up to need no image, network, storage driver or cgroup controller.
var podmanFiles = map[string]string{
	"containers.conf": "[containers]\npids_limit = 0\ndefault_ulimits = []\ndefault_sysctls = []\nlog_driver = \"none\"\n" +
		"[engine]\nruntime = \"runc\"\nevents_logger = \"none\"\nlock_type = \"file\"\n[network]\nnetwork_config_dir = \"/run/networks\"\n",
	"storage.conf": "[storage]\ndriver = \"vfs\"\nrunroot = \"/run/containers/storage\"\ngraphroot = \"/run/containers/graph\"\n",
}

// configurePodman writes to the empty folder that the boot has put over the machine's own.
var configurePodman = sync.OnceValue(func() error {
	for name, text := range podmanFiles {
		if err := os.WriteFile(filepath.Join("/etc/containers", name), []byte(text), 0o644); err != nil {
			return err
		}
	}
	return nil
})

// Container is one of Podman's.
type Container struct {
	Manager
	Name string
}

// PodmanRun returns a new container, and the command line that runs it. It has the tests' network and the machine's
// programs, and works in dir. The container is removed when the test ends.
func (m Manager) PodmanRun(dir string, options []string, command ...string) (Container, []string) {
	m.t.Helper()
	podman := proctest.Need(m.t, "podman")
	proctest.Need(m.t, "runc")
	proctest.Must(m.t, configurePodman())
	root := proctest.Dir(m.t)
	for _, folder := range []string{"bin", "lib", "lib64"} {
		proctest.Must(m.t, os.Symlink("usr/"+folder, filepath.Join(root, folder)))
	}
	c := Container{m, Name()}
	m.t.Cleanup(func() { _ = exec.Command(podman, "rm", "--force", "--time=0", c.Name).Run() })
	run := []string{podman, "run", "--detach", "--name", c.Name, "--network=host", "--volume=/usr:/usr:ro", "--volume=" + dir + ":" + dir, "--workdir", dir}
	return c, slices.Concat(run, options, []string{"--rootfs", root}, command)
}

// Container starts a container as PodmanRun describes it.
func (m Manager) Container(dir string, options []string, command ...string) Container {
	m.t.Helper()
	c, argv := m.PodmanRun(dir, options, command...)
	output(m.t, exec.Command(argv[0], argv[1:]...))
	return c
}

// Inspect returns one field of the container's description, such as "State.Status".
func (c Container) Inspect(field string) string {
	c.t.Helper()
	return output(c.t, exec.Command("podman", "container", "inspect", "--format", "{{."+field+"}}", c.Name))
}

// MainPID is 0 for a container that does not run.
func (c Container) MainPID() int {
	c.t.Helper()
	pid, _ := strconv.Atoi(c.Inspect("State.Pid"))
	return pid
}
