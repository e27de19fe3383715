package servers

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/proc/proctest"
	"softstop.example/softstop/ui/e2e"
)

// A job makes the file "began", waits for "go", and then makes "finished".
const (
	pythonJobs = `import os, time, celery
app = celery.Celery(broker="redis://127.0.0.1:$PORT")
def work():
    open("began", "w").close()
    while not os.path.exists("go"):
        time.sleep(0.01)
    open("finished", "w").close()
task = app.task(work)
`
	rubyJobs = `require "sidekiq"
Sidekiq.redis = {url: "redis://127.0.0.1:$PORT"}
class Job
  include Sidekiq::Worker
  def perform
    File.write("began", "")
    sleep 0.01 until File.exist?("go")
    File.write("finished", "")
  end
end
`
	// python is the one that has Debian's packages.
	python = "/usr/bin/python3"
	// titles has the module with which Python's workers replace their command lines.
	titles = "/opt/softstop-ci/setproctitle"
)

// worker is a way to run a program that takes its jobs from redis.
type worker struct {
	name, command string
	enqueue       []string
	titled        bool
}

var (
	celeryJob = []string{python, "-c", "import jobs; jobs.task.delay()"}
	rqJob     = []string{python, "-c", "import rq, redis; rq.Queue(connection=redis.Redis('127.0.0.1', $PORT)).enqueue('jobs.work')"}
)

const (
	celeryCommand = "celery -A jobs worker -c 3 --without-mingle --without-gossip"
	rqCommand     = "rq worker --with-scheduler -u redis://127.0.0.1:$PORT"
)

var workers = map[string][]worker{
	"celery": {
		{"prefork", celeryCommand, celeryJob, false},
		{"titled", celeryCommand, celeryJob, true},
		{"threads", celeryCommand + " -P threads", celeryJob, false},
	},
	"rq": {
		{"plain", rqCommand, rqJob, false},
		{"titled", rqCommand, rqJob, true},
	},
	"sidekiq": {
		{"plain", "sidekiq -r ./jobs.rb", []string{"ruby", "-r", "./jobs.rb", "-e", "Job.perform_async"}, false},
	},
}

// busy starts a worker, and returns once it has a job in hand. The server that it returns is the worker's redis.
func (w worker) busy(t *testing.T) (queue *server, pid string) {
	queue = newServer(t).startRedis("").write("jobs.py", pythonJobs).write("jobs.rb", rubyJobs)
	proctest.Must(t, os.Mkdir(queue.dir+"/config", 0o755))
	queue.write("config/sidekiq.yml", ":timeout: 1\n")
	words := strings.Fields(w.command)
	cmd := queue.command(proctest.Nobody(t), "/usr/bin/"+words[0], words[1:]...)
	if w.titled {
		if _, err := os.Stat(titles); err != nil {
			proctest.Missing(t, "setproctitle")
		}
		cmd.Env = append(os.Environ(), "PYTHONPATH="+titles)
	}
	queue.output(w.enqueue[0], w.enqueue[1:]...)
	pid = strconv.Itoa(proctest.Start(t, cmd).PID)
	proctest.Eventually(t, "the job begins", func() bool { return queue.has("began") })
	return queue, pid
}

func TestAWorkersJobIsWaitedFor(t *testing.T) {
	t.Parallel()
	for profile, ways := range workers {
		t.Run(profile, func(t *testing.T) {
			t.Parallel()
			for _, w := range ways {
				t.Run(w.name, func(t *testing.T) {
					queue, pid := w.busy(t)
					wantSelected(t, profile, pid)
					call := stop(t, pid)
					await(t, call, "it shows the job", func(p event.Pool) bool { return p.Active == 1 })
					queue.release()
					call.Exits(0).Ends(profile, event.Stopped)
					if !queue.has("finished") {
						t.Error("the job did not finish")
					}
					proctest.Equal(t, "the drain's time", planOf(call).Targets[0].Stages[0].TimeoutMS, 15*60*1000)
				})
			}
		})
	}
}

func TestAWorkersJobIsCountedWhenItIsCut(t *testing.T) {
	t.Parallel()
	for profile, ways := range workers {
		t.Run(profile, func(t *testing.T) {
			t.Parallel()
			queue, pid := ways[0].busy(t)
			call := stop(t, "--drain-timeout", "6s", pid)
			wantLoss(t, call.Exits(4), event.LostTasks, 1)
			if queue.has("finished") {
				t.Error("the job finished")
			}
		})
	}
}

// wantSelected requires a name to select a process, among the workers of other tests.
func wantSelected(t *testing.T, name, pid string) {
	t.Helper()
	e2e.Run(t, 0, "find", "--json", name).Says(`"pid":` + pid + ",")
}

func wantLoss(t *testing.T, call *e2e.Call, kind event.LossKind, count int) {
	t.Helper()
	losses := e2e.All[event.Result](call, "")[0].Is.Losses
	if !slices.ContainsFunc(losses, func(l event.Loss) bool { return l.Kind == kind && l.Count == count }) {
		t.Errorf("the losses are %+v, want %d of %s", losses, count, kind)
	}
}
