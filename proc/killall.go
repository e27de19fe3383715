package proc

// KillAll kills the tree of each process that passes a test, which is put again once the process is pinned.
func KillAll(sys Backend, belongs func(*Process) bool) {
	// What is orphaned during one pass is found by the next.
	for range 4 {
		killed := 0
		found, _ := NewTable(sys).Scan(func(p *Process) bool { return belongs(p) && p.Running() })
		for _, p := range found {
			handle, err := sys.Pin(p.PID)
			if err != nil {
				continue
			}
			tree, _ := NewTree(p, handle, func(*Process) bool { return false }, func() {})
			if belongs(p.Again()) {
				n, _ := tree.Kill()
				killed += n
			}
			tree.Close()
		}
		if killed == 0 {
			return
		}
	}
}
