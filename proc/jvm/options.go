package jvm

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"softstop.example/softstop/proc/inside"
	"softstop.example/softstop/proc/procfs"
)

// optionsAllowAttach is for a JVM that has no hsperfdata file to say whether attach is enabled.
func optionsAllowAttach(view inside.View) error {
	var lists [2][]string
	for i, name := range []string{"cmdline", "environ"} {
		text, err := procfs.Read(view.PID, name, nil)
		if err != nil {
			return errExited
		}
		lists[i] = strings.Split(string(text), "\x00")
	}
	args := lists[0][1:]
	if program(view.PID) != "java" {
		// The JDK's tools pass options on after -J, and jsvc mixes them with values of its own.
		for i, arg := range args {
			args[i] = strings.TrimPrefix(arg, "-J")
		}
		args = slices.DeleteFunc(args, func(arg string) bool { return !strings.HasPrefix(arg, "-XX:") })
	}
	disabled, err := disablesAttach(args, lists[1], func(name string) (string, error) {
		return readOptionFile(view.PID, name)
	})
	switch {
	case err != nil:
		return fmt.Errorf("the JVM's options may disable attach: %w", err)
	case disabled:
		return errDisabled
	}
	return nil
}

// disablesAttach goes through every source of options in HotSpot's order, in which the last word counts.
func disablesAttach(args, environ []string, read func(name string) (string, error)) (bool, error) {
	variable := func(name string) []string {
		for _, entry := range environ {
			if value, ok := strings.CutPrefix(entry, name+"="); ok {
				return splitOptions(value)
			}
		}
		return nil
	}
	// Java 8 ignores JDK_JAVA_OPTIONS, and taking it as read errs on the side of sending nothing.
	started := parseLaunch(append(variable("JDK_JAVA_OPTIONS"), args...), read)
	err := started.err
	load := func(name string) string {
		text, failed := read(name)
		err = cmp.Or(err, failed)
		return text
	}
	var options, flags []string
	for _, option := range slices.Concat(variable("JAVA_TOOL_OPTIONS"), started.options, variable("_JAVA_OPTIONS")) {
		if name, ok := strings.CutPrefix(option, "-XX:VMOptionsFile="); ok {
			options = append(options, splitOptions(load(name))...)
		} else {
			options = append(options, option)
		}
	}
	for _, option := range slices.Backward(options) {
		if name, ok := strings.CutPrefix(option, "-XX:Flags="); ok {
			flags = splitArgFile(load(name))
			break
		}
	}
	for _, option := range slices.Backward(append(flags, options...)) {
		if flag := strings.TrimPrefix(option, "-XX:"); flag == "+DisableAttachMechanism" || flag == "-DisableAttachMechanism" {
			return flag[0] == '+', err
		}
	}
	return false, err
}

// splitOptions splits a variable or a VM options file at spaces outside quotes. It has no escapes or comments.
func splitOptions(text string) []string {
	var (
		words []string
		word  []byte
		quote byte
	)
	for _, c := range []byte(text + " ") {
		switch {
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		case quote != 0 && c == quote:
			quote = 0
		case quote != 0 || c > ' ':
			word = append(word, c)
		case len(word) > 0:
			words, word = append(words, string(word)), word[:0]
		}
	}
	return words
}
