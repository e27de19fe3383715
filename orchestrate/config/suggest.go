package config

import (
	"fmt"
	"strings"
)

// offer is the hint for a word that is not among the choices.
func offer(word string, choices []string) string {
	if near := Nearest(word, choices); near != "" {
		return fmt.Sprintf("did you mean %q?", near)
	}
	const most = 30
	if len(choices) > most {
		choices = append(choices[:most:most], "...")
	}
	return "use one of: " + strings.Join(choices, ", ")
}

// Nearest returns the choice that word is most likely a slip for, or "".
func Nearest(word string, choices []string) (best string) {
	word = strings.ToLower(strings.TrimSpace(word))
	least := min(len(word)/3, 3) + 1
	for _, choice := range choices {
		if max(len(word)-len(choice), len(choice)-len(word)) >= least {
			continue
		}
		if d := slips(word, strings.ToLower(choice)); d < least {
			best, least = choice, d
		}
	}
	return best
}

// slips counts the letters that are added, dropped, changed or swapped between a and b.
func slips(a, b string) int {
	older, above, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		older, above, row = above, row, older
		row[0] = i + 1
		for j := range len(b) {
			changed := above[j]
			if a[i] != b[j] {
				changed++
			}
			row[j+1] = min(changed, above[j+1]+1, row[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
	}
	return row[len(b)]
}
