package orchestrate

import "slices"

// graph lists for each target those that stop before it.
type graph [][]edge

type edge struct {
	first  int
	reason string
}

func (g graph) has(first, then int) bool {
	return slices.ContainsFunc(g[then], func(e edge) bool { return e.first == first })
}

// closure returns all that stop before a target, directly or not.
func (g graph) closure(i int) map[int]bool {
	seen := map[int]bool{}
	for queue := []int{i}; len(queue) > 0; queue = queue[1:] {
		for _, e := range g[queue[0]] {
			if !seen[e.first] {
				seen[e.first] = true
				queue = append(queue, e.first)
			}
		}
	}
	return seen
}

func (g graph) reversed() graph {
	r := make(graph, len(g))
	for i, edges := range g {
		for _, e := range edges {
			r[e.first] = append(r[e.first], edge{i, e.reason})
		}
	}
	return r
}

// sorted keeps the preferred order where the edges allow.
func (g graph) sorted(preferred []int) (order []int) {
	seen := make([]bool, len(g))
	var visit func(int)
	visit = func(i int) {
		if !seen[i] {
			seen[i] = true
			for _, e := range g[i] {
				visit(e.first)
			}
			order = append(order, i)
		}
	}
	for _, i := range preferred {
		visit(i)
	}
	return order
}
