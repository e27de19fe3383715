package jvm

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func wantOneLine(t *testing.T, text string) {
	if !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		t.Fatalf("%q is not one printable line", text)
	}
}

func FuzzCommandLine(f *testing.F) {
	f.Add("-cp\x00lib\x00-jar\x00/srv/a b.jar\x00x", "")
	f.Add("@a\x00--module=a/b", "-XX:Flags=f -XX:VMOptionsFile=o '-Da b'")
	f.Fuzz(func(t *testing.T, line, file string) {
		args, read := strings.Split(line, "\x00"), func(string) (string, error) { return file, nil }
		started := parseLaunch(args, read)
		if !started.usesFiles && !strings.Contains(line, started.name()) {
			t.Fatalf("made up %q", started.name())
		}
		if more := parseLaunch(append(args, "-jar", "other.jar"), read); started.main != "" && more.main != started.main {
			t.Fatalf("the app's arguments changed %q to %q", started.main, more.main)
		}
		if name := parseCommand(line).name(); !strings.Contains(line, name) {
			t.Fatalf("made up %q", name)
		}
		environ := []string{"JDK_JAVA_OPTIONS=" + file, "_JAVA_OPTIONS=-XX:+DisableAttachMechanism"}
		if disabled, _ := disablesAttach(args, environ, read); !disabled {
			t.Fatal("the last word did not count")
		}
	})
}

func FuzzArgFile(f *testing.F) {
	f.Add("-cp \"a\\\n b\" 'c'#d\r\ne\\")
	f.Fuzz(func(t *testing.T, text string) {
		for _, words := range [][]string{splitArgFile(text), splitOptions(text)} {
			if len(strings.Join(words, " ")) > len(text) {
				t.Fatalf("%q grew", words)
			}
		}
	})
}

func FuzzPerfData(f *testing.F) {
	prologue := "\xca\xfe\xc0\xc0\x01\x02\x00\x01" + strings.Repeat("\x00", 16) + "\x20\x00\x00\x00\x01\x00\x00\x00"
	f.Add([]byte(prologue + "\x20\x00\x00\x00\x14\x00\x00\x00\x08\x00\x00\x00B\x00\x00\x00\x18\x00\x00\x00key\x00value\x00\x00\x00"))
	f.Fuzz(func(t *testing.T, data []byte) {
		size := 0
		for name := range parseCounters(data) {
			size += len(name)
		}
		if size > len(data) {
			t.Fatalf("%d bytes of names in %d", size, len(data))
		}
	})
}

func FuzzReply(f *testing.F) {
	f.Add("0\nreturn code: 0\n")
	f.Add("-1\njava.lang.IllegalArgumentException: \x1b[2J\n")
	f.Add("0\n\nSignal Handlers:\n SIGUSR2: UserHandler in libjvm.so, m\n SIGTERM: x\n SIGQUIT: UserHandler in libjvm.so, m\n")
	f.Fuzz(func(t *testing.T, reply string) {
		text, err := parseReply(reply)
		if err == nil {
			err = loadError(text)
		}
		if err != nil {
			wantOneLine(t, err.Error())
		}
		if handles, err := handlesUSR2(text, true); handles && (err != nil || !strings.Contains(text, "libjvm")) {
			t.Fatal("USR2 was called safe with no proof")
		}
	})
}

func FuzzExplain(f *testing.F) {
	f.Add(runnerStack + agentStack + hookStack + "\t- waiting to lock <0x1>\n\"a\" #3\n\t- locked <0x1>\n")
	f.Add(hookStack + "\nFound one Java-level deadlock:\nJava stack information\n\"a\x1b\":\n\tat A.b(A.java:1)\n")
	f.Fuzz(func(t *testing.T, dump string) { wantOneLine(t, Explain(dump)) })
}
