package supervisor

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"time"

	"softstop.example/softstop/proc"
	"softstop.example/softstop/proc/inside"
)

// askPM2 uses the daemon's socket. pm2 jlist would start a daemon if it found none. It also has the daemon stop the apps
// with these IDs, right after it has listed them, and does not wait for that.
func askPM2(daemon *proc.Process, stop ...int) (d pm2) {
	d = pm2{daemon: daemon, home: cmp.Or(daemon.Getenv("PM2_HOME"), daemon.Getenv("HOME")+"/.pm2")}
	d.home = daemon.FromCwd(d.home)
	conn, peer, err := inside.View{User: operator(daemon)}.Dial(d.home + "/rpc.sock")
	if err != nil {
		d.err = fmt.Errorf("its daemon cannot be asked: %w", err)
		return d
	}
	defer conn.Close()
	if peer != daemon.PID {
		d.err = fmt.Errorf("another daemon has taken over %s", d.home)
		return d
	}
	_ = conn.SetDeadline(time.Now().Add(askTimeout))
	request := pm2Call("getMonitorData", "{}")
	for _, id := range stop {
		request = append(request, pm2Call("stopProcessId", strconv.Itoa(id))...)
	}
	_, err = conn.Write(request)
	if err == nil {
		d.apps, err = readApps(bufio.NewReader(conn))
	}
	if err != nil {
		d.err = fmt.Errorf("its daemon gave no list of apps: %w", err)
	}
	return d
}

// pm2Call encodes a message: a version with a count of fields, and then each field after its length. The last is an
// ID, which the reply repeats.
func pm2Call(method, argument string) []byte {
	message := []byte{1<<4 | 2}
	for _, field := range []string{`j:{"type":"call","method":"` + method + `","args":[` + argument + `]}`, "s:" + method} {
		message = append(binary.BigEndian.AppendUint32(message, uint32(len(field))), field...)
	}
	return message
}

// readApps skips the replies to other calls.
func readApps(from io.Reader) ([]pm2App, error) {
	from = io.LimitReader(from, maxAnswer)
	var fields [2]bytes.Buffer
	for fields[1].String() != "s:getMonitorData" {
		if _, err := io.CopyN(io.Discard, from, 1); err != nil {
			return nil, err
		}
		for i := range fields {
			var size uint32
			fields[i].Reset()
			if err := binary.Read(from, binary.BigEndian, &size); err != nil {
				return nil, err
			}
			if _, err := io.CopyN(&fields[i], from, int64(size)); err != nil {
				return nil, err
			}
		}
	}
	var reply struct{ Args [][]pm2App }
	if err := json.Unmarshal(bytes.TrimPrefix(fields[0].Bytes(), []byte("j:")), &reply); err != nil {
		return nil, err
	}
	if len(reply.Args) == 0 {
		return nil, errors.New("the reply is empty")
	}
	return reply.Args[0], nil
}
