package supervisor

import (
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"html"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"

	"softstop.example/softstop/proc/inside"
)

// value is the name as an argument of a call.
func (p program) value() string {
	return "<value><string>" + html.EscapeString(p.spec()) + "</string></value>"
}

// describeAndStop does both in one request, so that the process that is described is the one that is stopped. The stop
// does not wait, and does nothing to a program that is not running.
func (d supervisord) describeAndStop(p program) ([]program, error) {
	step := func(method, values string) string {
		return "<value><struct><member><name>methodName</name><value><string>supervisor." + method + "</string></value></member>" +
			"<member><name>params</name><value><array><data>" + values + "</data></array></value></member></struct></value>"
	}
	steps := step("getProcessInfo", p.value()) + step("stopProcess", p.value()+"<value><boolean>0</boolean></value>")
	return d.call("system.multicall", "<param><value><array><data>"+steps+"</data></array></value></param>")
}

// call calls a method, and returns the programs that its answer describes. supervisorctl is slow to start, and shows no
// PID for a program that is starting.
func (d supervisord) call(method, params string) ([]program, error) {
	socket, port := d.config.server()
	if socket == "" && port == "" {
		return nil, fmt.Errorf("%s gives supervisorctl no server to talk to", d.config.path)
	}
	body := "<methodCall><methodName>" + method + "</methodName><params>" + params + "</params></methodCall>"
	request, err := http.NewRequest(http.MethodPost, "http://localhost/RPC2", strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.SetBasicAuth(d.config.get("supervisorctl", "username"), d.config.get("supervisorctl", "password"))
	client := http.Client{Timeout: askTimeout, Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			if socket == "" {
				return new(net.Dialer).DialContext(ctx, "tcp", "127.0.0.1:"+port)
			}
			conn, _, err := inside.View{User: d.user}.Dial(socket)
			return conn, err
		},
	}}
	response, err := client.Do(request)
	if err != nil {
		return nil, fmt.Errorf("it cannot be asked: %w", errors.Unwrap(err))
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("it answers with status %d", response.StatusCode)
	}
	return readPrograms(response.Body)
}

func readPrograms(from io.Reader) (programs []program, err error) {
	type record struct {
		Members []struct {
			Name   string `xml:"name"`
			Text   string `xml:"value>string"`
			Number int    `xml:"value>int"`
		} `xml:"member"`
	}
	var reply struct {
		One   []record `xml:"params>param>value>struct"`
		Many  []record `xml:"params>param>value>array>data>value>struct"`
		Fault []record `xml:"fault>value>struct"`
	}
	err = xml.NewDecoder(io.LimitReader(from, maxAnswer)).Decode(&reply)
	if err != nil || len(reply.Fault) > 0 {
		return nil, errors.New("it gives no list of programs, for which it needs [rpcinterface:supervisor]")
	}
	for _, r := range slices.Concat(reply.One, reply.Many) {
		var p program
		for _, member := range r.Members {
			switch member.Name {
			case "group":
				p.group = member.Text
			case "name":
				p.name = member.Text
			case "statename":
				p.state = member.Text
			case "pid":
				p.pid = member.Number
			}
		}
		programs = append(programs, p)
	}
	return programs, nil
}
