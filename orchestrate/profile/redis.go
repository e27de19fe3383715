package profile

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"softstop.example/softstop/proc"
)

// redisSettings decide where redis listens, who may use it and what becomes of its data. Each has its default, or ""
// to be given whenever it is set.
var redisSettings = [][2]string{
	{"port", ""}, {"bind", "* -::*"}, {"unixsocket", ""}, {"unixsocketperm", "0"}, {"protected-mode", "yes"}, {"aclfile", ""},
	{"dbfilename", "dump.rdb"}, {"save", "3600 1 300 100 60 10000"}, {"databases", "16"},
	{"appendonly", "no"}, {"appendfsync", "everysec"}, {"appendfilename", "appendonly.aof"}, {"appenddirname", "appendonlydir"},
	{"maxmemory", "0"}, {"maxmemory-policy", "noeviction"}, {"replicaof", ""},
	{"cluster-enabled", "no"}, {"cluster-config-file", "nodes.conf"}, {"logfile", ""}, {"pidfile", ""},
}

// redisLaunch asks redis itself, whose title has taken the place of its options.
func (f *fitting) redisLaunch(listeners []proc.Socket) (Launch, error) {
	info, settings, err := askRedis(f.p, listeners)
	if err != nil {
		return Launch{}, fmt.Errorf("%w, and %w", errTitled, err)
	}
	l := Launch{
		Args: []string{f.redisProgram(info["executable"])}, Dir: f.p.Cwd(),
		Doubt: "redis was asked for its address, data and memory settings, and its title hides any others",
	}
	file := info["config_file"]
	inFile := func(string) string { return "" }
	if file != "" {
		l.Args = append(l.Args, file)
		inFile = func(key string) string {
			value, _ := f.setting(dialect{comments: "#", includes: []string{"include"}}, file, key, path.Dir(file))
			return value
		}
	}
	// redis moves into a relative dir as it reads its file.
	if dir := inFile("dir"); dir != "" && !path.IsAbs(dir) {
		l.Dir = path.Clean(strings.TrimSuffix(l.Dir, "/"+path.Clean(dir)))
	}
	for _, setting := range redisSettings {
		value, known := settings[setting[0]]
		expected := inFile(setting[0])
		if expected == "" {
			expected = setting[1]
		}
		// redis chooses this pidfile by itself when it is told to be a daemon.
		if !known || value == expected || value == "/var/run/redis.pid" {
			continue
		}
		l.Args = append(l.Args, "--"+setting[0])
		if slices.Contains([]string{"bind", "save", "replicaof"}, setting[0]) {
			l.Args = append(l.Args, strings.Split(value, " ")...)
		} else {
			l.Args = append(l.Args, value)
		}
	}
	l.Args = append(l.Args, "--dir", f.p.Cwd())
	return l, nil
}

// redisProgram mends the path that redis gives, which for a program from PATH is its name in the working folder. The
// executable itself will not do: packages make the server a link to one of the check tools.
func (f *fitting) redisProgram(given string) string {
	for _, program := range []string{given, path.Join(path.Dir(f.p.Exe()), path.Base(given))} {
		if f.p.View().Exists(program) {
			return program
		}
	}
	return path.Base(given)
}

func askRedis(p *proc.Process, listeners []proc.Socket) (info, settings map[string]string, err error) {
	conn, err := dialOwn(p, listeners)
	if err != nil {
		return nil, nil, errors.New("it cannot be reached to be asked")
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(3 * time.Second))
	fmt.Fprint(conn, "INFO server\r\nCONFIG GET *\r\n")
	answers := bufio.NewReader(io.LimitReader(conn, maxConfigBytes))
	text, ok := readRedisString(answers)
	header, _ := answers.ReadString('\n')
	info, settings = map[string]string{}, map[string]string{}
	for line := range strings.Lines(text) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), ":")
		info[key] = value
	}
	count, _ := strconv.Atoi(strings.TrimSpace(strings.TrimPrefix(header, "*")))
	for i := 0; ok && i < count; i += 2 {
		var key string
		key, _ = readRedisString(answers)
		settings[key], ok = readRedisString(answers)
	}
	if !ok || count <= 0 || info["process_id"] != strconv.Itoa(p.View().InnerPID) {
		return nil, nil, errors.New("it does not tell its settings to a client with no password")
	}
	return info, settings, nil
}

func readRedisString(r *bufio.Reader) (text string, ok bool) {
	var length int
	if _, err := fmt.Fscanf(r, "$%d\n", &length); err != nil || length < 0 || length > maxConfigBytes {
		return "", false
	}
	raw := make([]byte, length+len("\r\n"))
	_, err := io.ReadFull(r, raw)
	return string(raw[:length]), err == nil
}

// dialOwn connects to one of a process's listeners.
func dialOwn(p *proc.Process, listeners []proc.Socket) (conn net.Conn, err error) {
	err = errors.ErrUnsupported
	for _, s := range listeners {
		address := s.Local
		if address.Addr().IsUnspecified() {
			address = netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), address.Port())
		}
		switch {
		case s.Path != "":
			conn, _, err = p.View().Dial(s.Path)
		case proc.NetNamespace(p.PID) == 0:
			conn, err = net.DialTimeout("tcp", address.String(), time.Second)
		}
		if err == nil {
			return conn, nil
		}
	}
	return nil, err
}
