package jvm

import (
	"strings"
	"unicode"
)

// brief makes one short, printable line of text that came from a JVM.
func brief(text string) string {
	const limit = 160
	if len(text) > limit {
		text = text[:limit] + "…"
	}
	printable := strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, text)
	return strings.Join(strings.Fields(printable), " ")
}

// cutLast is strings.Cut at the last sep.
func cutLast(text, sep string) (before, after string, found bool) {
	if at := strings.LastIndex(text, sep); at >= 0 {
		return text[:at], text[at+len(sep):], true
	}
	return text, "", false
}
