package action_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"softstop.example/softstop/orchestrate/action"
	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/proc/proctest"
)

func TestCall(t *testing.T) {
	proctest.Anywhere(t)
	t.Setenv("HTTP_PROXY", fmt.Sprintf("http://127.0.0.1:%d", proctest.Port(t)))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/secret/moved":
			http.Redirect(w, r, "/", http.StatusFound)
		case "/secret/broken":
			http.Error(w, "secret", http.StatusServiceUnavailable)
		case "/hang":
			w.(http.Flusher).Flush()
			cancel()
			<-r.Context().Done()
		default:
			body, _ := io.ReadAll(r.Body)
			user, _, _ := r.BasicAuth()
			w.WriteHeader(http.StatusAccepted)
			fmt.Fprintln(w, r.Method, r.Host, r.Header.Get("X-Key"), user, string(body), r.Close)
		}
	}))
	defer server.Close()
	host := server.Listener.Addr().String()

	var detail string
	request := config.HTTP{Method: "PUT", URL: "http://admin:pw@" + host, Body: "down", Headers: map[string]string{"host": "lb", "x-key": "k"}}
	if err := action.Call(ctx, request, func(line string) { detail = line }); err != nil || detail != "202 Accepted PUT lb k admin down true" {
		t.Fatalf("%q, %v", detail, err)
	}
	for address, want := range map[string]string{
		host + "/secret/moved":                               "answered 302 Found",
		host + "/secret/broken":                              "answered 503 Service Unavailable",
		fmt.Sprintf("127.0.0.1:%d/secret", proctest.Port(t)): "connection refused",
		host + "/%secret":                                    "not valid",
	} {
		err := action.Call(ctx, config.HTTP{Method: "POST", URL: "http://secret:secret@" + address + "?key=secret"}, nil)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: got %v, want %s", address, err, want)
		}
	}
	if err := action.Call(ctx, config.HTTP{URL: server.URL + "/hang"}, nil); !errors.Is(err, context.Canceled) {
		t.Fatalf("an answer that never ends: %v", err)
	}
}
