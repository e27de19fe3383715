package jvm

import (
	"fmt"
	"strconv"
)

const megabyte = 1 << 20

// CheckHeap returns an error if the JVM has so little heap left that an attach could make it run out, which under
// -XX:+ExitOnOutOfMemoryError ends it with no hooks. It sends nothing, and passes a JVM that publishes no counters.
func (vm *VM) CheckHeap() error {
	loaded, _ := readImage(vm.View.PID)
	return checkHeap(readCounters(vm.View, loaded))
}

func checkHeap(c counters) error {
	const young, old = "sun.gc.generation.0.", "sun.gc.generation.1."
	size := func(name string) int64 {
		n, _ := strconv.ParseInt(c[name], 10, 64)
		return n
	}
	oldMax, oldUsed := size(old+"maxCapacity"), size(old+"space.0.used")
	edenMax, edenUsed := size(young+"space.0.maxCapacity"), size(young+"space.0.used")
	total := oldMax + edenMax
	// G1 and the concurrent collectors give the whole heap as the limit of each space.
	if edenMax/megabyte == oldMax/megabyte {
		total = oldMax
	}
	free := total - oldUsed - edenUsed
	// Regions are never quite full, so a large heap runs out with more to spare. The agent itself needs under 2 MB.
	needed := min(max(4*megabyte, total/10), 32*megabyte)
	// What fills the young generation is mostly garbage, unless the old one has no room for it.
	if free >= needed || oldUsed <= oldMax/2 {
		return nil
	}
	return fmt.Errorf("the JVM has only %d MB of heap free, and the agent could make it run out", max(0, free)/megabyte)
}
