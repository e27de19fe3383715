// A server with no shutdown code, unless its arguments ask for it. Each request is in the ledger as it begins and ends.
package main

import (
	"context"
	"io"
	"log"
	"net/http"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"syscall"
	"time"
)

func main() {
	ledger, err := os.OpenFile("ledger", os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
	if err != nil {
		log.Fatal(err)
	}
	server := &http.Server{Addr: "127.0.0.1:" + os.Args[1], ErrorLog: log.New(io.Discard, "", 0)}
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ledger.WriteString("begin\n")
		defer ledger.WriteString("end\n")
		io.Copy(io.Discard, r.Body)
		ms, _ := strconv.Atoi(r.URL.Path[1:])
		time.Sleep(time.Duration(ms) * time.Millisecond)
		for _, err := os.Stat("go"); r.URL.Path == "/hold" && err != nil; _, err = os.Stat("go") {
			time.Sleep(5 * time.Millisecond)
		}
		if r.URL.Path == "/download" {
			w.Write(make([]byte, 24<<20))
		}
		w.Write([]byte("done"))
	})
	if slices.Contains(os.Args, "tls") {
		log.Fatal(server.ListenAndServeTLS("tls.pem", "tls.pem"))
	}
	if !slices.Contains(os.Args, "shutdown") {
		log.Fatal(server.ListenAndServe())
	}
	terminated, _ := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	go server.ListenAndServe()
	<-terminated.Done()
	server.Shutdown(context.Background())
}
