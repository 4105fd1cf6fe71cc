package graph

import "maps"

// findMeetings notes which sources meet at an operator in event time. sources has those that give each vertex its time.
func (l *Layout) findMeetings(sources map[*Vertex]map[*Vertex]bool) {
	for _, v := range l.Vertices {
		if !v.Head.NeedsWatermarks && !v.Head.NeedsTimes {
			continue
		}
		for source := range sources[v] {
			if source.meets == nil {
				source.meets = map[*Vertex]bool{}
			}
			maps.Copy(source.meets, sources[v])
		}
	}
}

// Aligned reports whether the vertex is a source whose splits wait when they are ahead in event time.
func (v *Vertex) Aligned() bool { return v.meets[v] && !v.Head.Unaligned }

// WaitsFor reports whether the splits of one source wait for those of another.
func (v *Vertex) WaitsFor(other *Vertex) bool {
	return v.Aligned() && other.Aligned() && v.meets[other]
}
