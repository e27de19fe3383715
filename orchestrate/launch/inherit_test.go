package launch

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestWhatACommandAddsToItsEnvironmentIsTakenOff(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	text := func() string {
		raw := make([]byte, random.IntN(6))
		for i := range raw {
			raw[i] = "a:= \n\xff"[random.IntN(6)]
		}
		return string(raw)
	}
	for range 2000 {
		given, final := []string{}, []string{}
		for i := range random.IntN(8) {
			name, value := fmt.Sprint("V", i, "="), text()
			given = append(given, name+value)
			final = append(final, name+text()+value+text(), "NEW"+name+text())
		}
		if got := asGiven(final, describeGiven(given)); !slices.Equal(got, given) {
			t.Fatalf("%q from %q, want %q", got, final, given)
		}
	}
}
