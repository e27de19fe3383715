package jvm

import (
	"bytes"
	"encoding/binary"
	"strconv"

	"softstop.example/softstop/proc/inside"
)

// maxPerfData is the most that -XX:PerfDataMemorySize allows.
const maxPerfData = 2 << 20

// counters are the values that a JVM publishes in its hsperfdata file, with numbers in decimal.
type counters map[string]string

// readCounters returns none for a JVM that has no such file.
func readCounters(view inside.View, loaded image) counters {
	if loaded.perfData == "" {
		return nil
	}
	data, _ := view.ReadFile(loaded.perfData, maxPerfData)
	return parseCounters(data)
}

func parseCounters(data []byte) counters {
	const prologue, header = 32, 20
	if len(data) < prologue || !bytes.HasPrefix(data, []byte{0xca, 0xfe, 0xc0, 0xc0}) {
		return nil
	}
	var order binary.ByteOrder = binary.BigEndian
	if data[4] == 1 {
		order = binary.LittleEndian
	}
	// from returns what follows the offset that is stored at data[at].
	from := func(data []byte, at int) []byte {
		return data[min(uint64(order.Uint32(data[at:])), uint64(len(data))):]
	}
	found := counters{}
	for rest := from(data, 24); len(rest) >= header; {
		next := from(rest, 0)
		entry := rest[:len(rest)-len(next)]
		if len(entry) < header {
			break
		}
		name, value := cString(from(entry, 4)), from(entry, 16)
		switch kind := entry[12]; {
		case kind == 'B':
			found[name] = cString(value)
		case kind == 'J' && len(value) >= 8:
			found[name] = strconv.FormatInt(int64(order.Uint64(value)), 10)
		}
		rest = next
	}
	return found
}

func cString(data []byte) string {
	text, _, _ := bytes.Cut(data, []byte{0})
	return string(text)
}
