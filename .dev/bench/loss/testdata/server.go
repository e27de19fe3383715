// A server that drains by itself if it is given an argument, and otherwise has no shutdown code.
package main

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"
)

func order(w http.ResponseWriter, r *http.Request) {
	takes, _ := time.ParseDuration(r.FormValue("ms") + "ms")
	fmt.Println("+order")
	time.Sleep(takes)
	fmt.Println("-order")
	fmt.Fprint(w, "ok")
}

func main() {
	server := &http.Server{Addr: "127.0.0.1:" + os.Getenv("PORT"), Handler: http.HandlerFunc(order)}
	if len(os.Args) == 1 {
		panic(server.ListenAndServe())
	}
	go server.ListenAndServe()
	stop, _ := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	<-stop.Done()
	server.Shutdown(context.Background())
}
