package action

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"

	"softstop.example/softstop/orchestrate/config"
	"softstop.example/softstop/proc/gate"
)

// Call makes a request, which succeeds with a status of 2xx. detail, which may be nil, gets the status and the start
// of the answer. The error holds no part of the URL but the host.
func Call(ctx context.Context, request config.HTTP, detail func(line string)) error {
	req, err := http.NewRequestWithContext(ctx, request.Method, request.URL, strings.NewReader(request.Body))
	if err != nil {
		return errors.New("the request's URL or method is not valid")
	}
	req.Header.Set("User-Agent", "softstop")
	for name, value := range request.Headers {
		req.Header.Set(name, value)
	}
	req.Host = cmp.Or(req.Header.Get("Host"), req.Host)
	client := http.Client{
		// A connection that was kept open would count as a client, and hold up the drain.
		Transport: &http.Transport{Proxy: proxy, DisableKeepAlives: true, DialContext: (&net.Dialer{Control: gate.Pass}).DialContext},
		// The 200 of a login page is no success, and headers would travel to wherever the answer points.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	answer, err := client.Do(req)
	if err != nil {
		if withURL, ok := errors.AsType[*url.Error](err); ok {
			err = withURL.Err
		}
		return cmp.Or(ctx.Err(), err)
	}
	defer answer.Body.Close()
	// An endpoint may send its status first and work while it writes, so the call lasts until the answer ends.
	start, err := io.ReadAll(io.LimitReader(answer.Body, maxDetail))
	status := strings.TrimSpace(fmt.Sprintf("%d %s", answer.StatusCode, http.StatusText(answer.StatusCode)))
	if detail != nil {
		detail(strings.Join(strings.Fields(status+" "+strings.ToValidUTF8(string(start), "")), " "))
	}
	if answer.StatusCode/100 != 2 {
		return fmt.Errorf("%s answered %s", req.URL.Host, status)
	}
	if err == nil {
		_, err = io.Copy(io.Discard, answer.Body)
	}
	// A server that has been asked to exit may not finish its answer.
	if err != nil {
		return ctx.Err()
	}
	return nil
}

// proxy is the environment's, which already leaves out localhost and the loopback addresses.
func proxy(req *http.Request) (*url.URL, error) {
	if host := req.URL.Hostname(); net.ParseIP(host).IsUnspecified() || strings.EqualFold(host, "localhost") {
		return nil, nil
	}
	return http.ProxyFromEnvironment(req)
}
