package javatest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"softstop.example/softstop/proc/proctest"
)

// built returns the path of something that .ci/run has built from the folder maven.
func built(t testing.TB, module, name string) string {
	t.Helper()
	path := filepath.Join("/opt/softstop-ci/java", module, "build", name)
	if _, err := os.Stat(path); err != nil {
		proctest.Missing(t, path)
	}
	return path
}

func fatJar(t testing.TB, jdk int, module string, properties []string) *exec.Cmd {
	t.Helper()
	args := []string{"-jar", built(t, module, module+".jar"), "--spring.main.banner-mode=off", "--logging.level.root=warn"}
	for _, property := range properties {
		args = append(args, "--"+property)
	}
	return small(t, jdk, args...)
}

// Boot runs com.acme.Shop as a fat jar of Spring Boot 2, 3 or 4, on the server "tomcat", "jetty" or, with WebFlux, "netty".
// POST /order?ms=N holds a thread and leaves an @Async task, and POST /quote?ms=N is asynchronous.
func Boot(t testing.TB, jdk, boot int, server string, port int, properties ...string) *exec.Cmd {
	t.Helper()
	factory := map[string]string{
		"tomcat": "web.embedded.tomcat.TomcatServletWebServerFactory",
		"jetty":  "web.embedded.jetty.JettyServletWebServerFactory",
		"netty":  "web.embedded.netty.NettyReactiveWebServerFactory",
	}
	if boot >= 4 {
		factory = map[string]string{
			"tomcat": "tomcat.servlet.TomcatServletWebServerFactory",
			"jetty":  "jetty.servlet.JettyServletWebServerFactory",
			"netty":  "reactor.netty.NettyReactiveWebServerFactory",
		}
	}
	if server == "netty" {
		properties = append(properties, "spring.main.web-application-type=reactive")
	}
	properties = append(properties, "server.address=127.0.0.1", fmt.Sprint("server.port=", port))
	return With(fatJar(t, jdk, fmt.Sprint("boot", boot), properties), "-Dfactory=org.springframework.boot."+factory[server])
}

// Consumer runs com.acme.Consumer, a Spring Boot app that listens to the broker "kafka", "jms" or "rabbit" on a port.
func Consumer(t testing.TB, jdk int, broker string, port int) *exec.Cmd {
	t.Helper()
	address := fmt.Sprint("127.0.0.1:", port)
	return fatJar(t, jdk, "consumer", []string{
		broker + "=true", fmt.Sprint("spring.jms.listener.auto-startup=", broker == "jms"), "spring.task.execution.pool.core-size=32",
		"spring.activemq.broker-url=tcp://" + address, "spring.rabbitmq.addresses=" + address, "spring.kafka.bootstrap-servers=" + address,
		"spring.kafka.consumer.auto-offset-reset=earliest", "spring.kafka.consumer.max-poll-records=20",
	})
}

// Service runs a main class beside the jars of Kafka, ZooKeeper, ActiveMQ, Qpid, gRPC and Dubbo.
func Service(t testing.TB, jdk int, main string, args ...any) *exec.Cmd {
	t.Helper()
	path := []string{built(t, "services", "classes"), built(t, "services", "dependency") + "/*"}
	cmd := Java(t, jdk, path, main, strings.Fields(fmt.Sprintln(args...))...)
	return With(cmd, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-Duser.home="+cmd.Dir, "-Dzookeeper.admin.enableServer=false")
}
