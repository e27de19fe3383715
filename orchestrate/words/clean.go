package words

import (
	"bytes"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Unsafe reports whether a character could move the cursor, start an escape or reorder the text around it.
func Unsafe(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Clean makes one harmless line of any text. What a terminal would act on is spelled out, as in "\x1b".
func Clean(s string) string { return spellOut(s, func(rune) rune { return ' ' }) }

// spellOut writes a tab or a line end as space gives it.
func spellOut(s string, space func(rune) rune) string {
	if utf8.ValidString(s) && !strings.ContainsFunc(s, Unsafe) {
		return s
	}
	var b strings.Builder
	for _, r := range s {
		switch {
		case r == '\t' || r == '\n':
			b.WriteRune(space(r))
		case !Unsafe(r):
			b.WriteRune(r)
		case r <= unicode.MaxLatin1:
			fmt.Fprintf(&b, `\x%02x`, r)
		default:
			fmt.Fprintf(&b, `\u%04x`, r)
		}
	}
	return b.String()
}

// CleanLines is Clean for a text of several lines, which keeps its line ends and tabs.
func CleanLines(s string) string { return spellOut(s, func(r rune) rune { return r }) }

// AppendJSONLine adds a line of JSON to out. encoding/json lets some characters through that a terminal would act on.
func AppendJSONLine(out, line []byte) []byte {
	for {
		at := bytes.IndexFunc(line, Unsafe)
		if at < 0 {
			return append(append(out, line...), '\n')
		}
		r, size := utf8.DecodeRune(line[at:])
		out = fmt.Appendf(out, `%s\u%04x`, line[:at], r)
		line = line[at+size:]
	}
}
