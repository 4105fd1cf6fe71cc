package graph

import "maps"

// findAlignmentGroups finds, for each source, the sources whose records reach the same event-time operator as its own.
// sources maps each vertex to the sources whose event time reaches it.
func (l *Layout) findAlignmentGroups(sources map[*Vertex]map[*Vertex]bool) {
	for _, v := range l.Vertices {
		if !v.Head.NeedsWatermarks && !v.Head.NeedsTimes {
			continue
		}
		for source := range sources[v] {
			if source.alignedWith == nil {
				source.alignedWith = map[*Vertex]bool{}
			}
			maps.Copy(source.alignedWith, sources[v])
		}
	}
}

// Aligned reports whether the vertex is a source whose splits wait when they are ahead in event time.
func (v *Vertex) Aligned() bool { return v.alignedWith[v] && !v.Head.Unaligned }

// WaitsFor reports whether the splits of one source wait for those of another.
func (v *Vertex) WaitsFor(other *Vertex) bool {
	return v.Aligned() && other.Aligned() && v.alignedWith[other]
}
