package text

import (
	"regexp"
	"strings"
	"sync"
)

// colours matches the escapes with which programs colour their logs.
var colours = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("\x1b\\[[0-9;]*m") })

// LogLine is Clean for a line of a log. Its colours go, and its tabs still indent.
func LogLine(line string) string {
	if strings.Contains(line, "\x1b[") {
		line = colours().ReplaceAllString(line, "")
	}
	return Clean(strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "    "))
}
