// Package words counts and lists things in a sentence.
package words

import (
	"fmt"
	"strings"
)

// Count writes "1 pool" or "2 pools".
func Count(n int, noun string) string {
	switch {
	case n == 1:
	case strings.HasSuffix(noun, "s"):
		noun += "es"
	default:
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// Few joins up to five items. Of more it gives four, and how many are left out.
func Few(items []string, separator string) string {
	const most = 4
	if len(items) > most+1 {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:most], separator), len(items)-most)
	}
	return strings.Join(items, separator)
}

// Aside puts a detail in brackets, to follow a sentence. It is "" where there is no detail.
func Aside(detail string) string {
	if detail == "" {
		return ""
	}
	return " (" + detail + ")"
}
