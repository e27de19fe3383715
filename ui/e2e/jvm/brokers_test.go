package jvm

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/java/javatest"
	"softstop.example/softstop/proc/proctest"
)

const kafkaSettings = `process.roles=broker,controller
node.id=1
controller.quorum.voters=1@127.0.0.1:%[2]d
listeners=PLAINTEXT://127.0.0.1:%[1]d,CONTROLLER://127.0.0.1:%[2]d
controller.listener.names=CONTROLLER
log.dirs=data
log.cleaner.enable=false
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
group.initial.rebalance.delay.ms=0
`

func service(t *testing.T, main string, args ...any) *app {
	t.Helper()
	return launch(t, javatest.Service(t, 17, main, args...))
}

func (a *app) succeeds() {
	a.t.Helper()
	proctest.Equal(a.t, "the exit code", a.Wait(a.t).ExitStatus(), 0)
}

func startBroker(t *testing.T, kind string) (broker *app, port int) {
	port = proctest.Port(t)
	switch kind {
	case "kafka":
		dir := proctest.Dir(t)
		settings := strings.Replace(fmt.Sprintf(kafkaSettings, port, proctest.Port(t)), "=data", "="+dir+"/data", 1)
		proctest.Must(t, os.WriteFile(dir+"/kafka", []byte(settings), 0o644))
		service(t, "kafka.tools.StorageTool", "format", "-t", "softstop-test-cluster0", "-c", dir+"/kafka").succeeds()
		broker = service(t, "kafka.Kafka", dir+"/kafka")
	case "zookeeper":
		dir := proctest.Dir(t)
		settings := fmt.Sprintf("clientPortAddress=127.0.0.1\nclientPort=%d\ndataDir=%s\n", port, dir)
		proctest.Must(t, os.WriteFile(dir+"/zoo.cfg", []byte(settings), 0o644))
		broker = service(t, "org.apache.zookeeper.server.ZooKeeperServerMain", dir+"/zoo.cfg")
	default:
		broker = service(t, "com.acme.Brokers", map[string]string{"jms": "activemq", "rabbit": "amqp"}[kind], port)
		broker.ready()
	}
	proctest.Eventually(t, "it listens", func() bool { return proctest.Listens(port) })
	return broker, port
}

// stopsIdle requires that a broker's own threads and timers are taken for no work.
func (a *app) stopsIdle() {
	a.t.Helper()
	c := a.stop(event.Stopped, "TERM")
	if text := notes(c); strings.Contains(text, "still running") || strings.Contains(text, "new work") {
		a.t.Errorf("the notes are:\n%s", text)
	}
}

func title(kind string) string { return strings.ToUpper(kind[:1]) + kind[1:] }

// startConsumer returns once a Spring Boot app is working through a long queue.
func startConsumer(t *testing.T, kind string) (broker, consumer *app, port int) {
	broker, port = startBroker(t, kind)
	service(t, "com.acme.Brokers", "send"+title(kind), port, 5000).succeeds()
	consumer = start(t, javatest.Consumer(t, 17, kind, port))
	consumer.accepts(10, kind)
	return broker, consumer, port
}

// Consumers take turns at one queue: a Spring Boot app, whose stop is first called off, and then one with no framework.
func TestConsumersHandleEachMessageOnce(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"kafka", "jms", "rabbit"} {
		parallel(t, kind, func(t *testing.T) {
			takeTurn(t)
			if thorough {
				broker, spring, _ := startConsumer(t, kind)
				t.Log("kill:", ledgerOf(spring.kill()))
				broker.kill()
			}
			broker, spring, port := startConsumer(t, kind)
			spring.callOff(syscall.SIGKILL, kind, func() { spring.settles(kind) })
			spring.accepts(10, kind)
			spring.accepts(1, "quartz")
			spring.drains()
			consumers := []*app{spring}

			for range 2 {
				next := service(t, "com.acme.Brokers", "take"+title(kind), port)
				next.accepts(10, kind)
				consumers = append(consumers, next)
				if kind == "rabbit" { // its client has no adapter, and this one only shows where the queue stands
					next.kill()
					break
				}
				next.drains()
			}
			inOrder(t, kind, consumers)
			if kind == "rabbit" {
				consumers = consumers[:1]
			}
			losesNothing(t, consumers...)
			if kind != "rabbit" {
				broker.stopsIdle()
			}
		})
	}
}

// inOrder requires that the messages were taken with none left out, and none again.
func inOrder(t *testing.T, kind string, consumers []*app) {
	t.Helper()
	next := 0
	for _, name := range ledgerOf(consumers...).accepted {
		if !strings.HasPrefix(name, kind) {
			continue
		}
		if name != fmt.Sprint(kind, " ", next) {
			t.Fatalf("%s came in place of message %d", name, next)
		}
		next++
	}
}

// outcomes counts the calls of com.acme.Calls's clients.
func (a *app) outcomes() (answered, failed int) {
	return strings.Count(a.Output(), "\nanswered "), strings.Count(a.Output(), "\nfailed ")
}

// noCallFails waits until the clients go on, so that each has heard the end of any call that was cut.
func (a *app) noCallFails() {
	a.t.Helper()
	before, _ := a.outcomes()
	proctest.Eventually(a.t, "the clients go on", func() bool {
		answered, _ := a.outcomes()
		return answered >= before+16
	})
	answered, failed := a.outcomes()
	a.t.Logf("clients: %d answered, %d failed", answered, failed)
	proctest.Equal(a.t, "the calls that failed", failed, 0)
}

// killUnderLoad logs what a plain kill costs a server.
func (a *app) killUnderLoad() {
	a.accepts(8, "call")
	a.t.Log("kill:", ledgerOf(a.kill()))
}

func TestGRPCServerFailsNoCall(t *testing.T) {
	t.Parallel()
	takeTurn(t)
	port := proctest.Port(t)
	server := start(t, javatest.Service(t, 17, "com.acme.Calls", "grpcServer", port))
	clients := service(t, "com.acme.Calls", "grpcClients", port).ready()
	server.accepts(8, "call")
	server.callOff(syscall.SIGINT, "call", func() {})
	server.accepts(16, "call")
	server.drains()
	losesNothing(t, server)
	next := service(t, "com.acme.Calls", "grpcServer", port).ready()
	clients.noCallFails()
	if thorough {
		next.killUnderLoad()
	}
}

func TestDubboProviderHandsOverWithNoCallFailed(t *testing.T) {
	t.Parallel()
	takeTurn(t)
	zookeeper, registry := startBroker(t, "zookeeper")
	first := service(t, "com.acme.Calls", "dubboServer", proctest.Port(t), registry)
	second := service(t, "com.acme.Calls", "dubboServer", proctest.Port(t), registry)
	first.ready()
	second.ready()
	clients := service(t, "com.acme.Calls", "dubboClients", 0, registry).ready()
	first.accepts(8, "call")
	first.callOff(syscall.SIGINT, "call", func() {})
	first.accepts(16, "call")
	first.drains()
	losesNothing(t, first)
	clients.noCallFails()
	if thorough {
		service(t, "com.acme.Calls", "dubboServer", proctest.Port(t), registry).accepts(8, "call")
		second.killUnderLoad()
	}
	zookeeper.stopsIdle()
}
