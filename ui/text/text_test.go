package text

import (
	"testing"
	"time"
)

func TestDuration(t *testing.T) {
	for ms, want := range map[time.Duration]string{0: "0s", 40: "40ms", 1440: "1.4s", 59_940: "59.9s", 59_999: "1m", 150_000: "2m30s"} {
		if got := Duration(ms * time.Millisecond); got != want {
			t.Errorf("%d ms: got %s, want %s", ms, got, want)
		}
	}
}
