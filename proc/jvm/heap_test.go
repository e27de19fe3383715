package jvm

import (
	"strconv"
	"testing"
)

func TestCheckHeap(t *testing.T) {
	for _, c := range []struct {
		name                               string
		edenMax, edenUsed, oldMax, oldUsed int64
		tight                              bool
	}{
		{"no counters", 0, 0, 0, 0, false},
		{"a small heap with garbage in eden", 2, 2, 5, 1, false},
		{"a full old generation and an empty eden", 64, 0, 128, 128, false},
		{"both full", 64, 63, 128, 128, true},
		{"G1 with room", 64, 10, 64, 40, false},
		{"G1 with 1 MB free", 64, 0, 64, 63, true},
		{"a large heap with a twentieth free", 8000, 0, 8000, 7600, false},
		{"one generation", 0, 0, 64, 63, true},
	} {
		size := func(mb int64) string { return strconv.FormatInt(mb*megabyte, 10) }
		err := checkHeap(counters{
			"sun.gc.generation.0.space.0.maxCapacity": size(c.edenMax), "sun.gc.generation.0.space.0.used": size(c.edenUsed),
			"sun.gc.generation.1.maxCapacity": size(c.oldMax), "sun.gc.generation.1.space.0.used": size(c.oldUsed),
		})
		if (err != nil) != c.tight {
			t.Errorf("%s: got %v", c.name, err)
		}
	}
}
