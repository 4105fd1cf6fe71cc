package operator

// split is the chain's record of how far it has processed one split.
type split struct {
	id       string
	position []byte // nil until there is one
	records  uint64
	input    *input
	last     int64 // the watermark that its last record alone would give
	origin   origin
	skips    map[string]bool // the positions that --skip names
}

func (f *Feed) newSplit(id string, p progress) *split {
	s := &split{id: id, input: f.watermarks.add(p), last: p.watermark, origin: f.chain.Origins.add(f.id.UID, id)}
	s.input.split = id
	if !f.usedSkips[id] {
		s.skips = skipsOf(f.chain.Skips, f.id.UID, id)
	}
	f.splits[id] = s
	f.alignment.add(id, p.watermark)
	return s
}

// Resume registers the splits with the chain, at their restored positions. It is the part of Open that needs no reader.
func (f *Feed) Resume(splits []Item) {
	for _, item := range splits {
		if item.Value == nil {
			item.Watermark = StartOfTime
		}
		s := f.newSplit(item.ID, progress{watermark: item.Watermark})
		s.position = item.Value
		s.records = item.Records
	}
	f.publish()
}

// Activate makes splits take part in the watermark from now on. Call it on the chain's goroutine, before the reader is
// given the splits.
func (f *Feed) Activate(ids []string) {
	for _, id := range ids {
		f.activate(id)
	}
}

func (f *Feed) activate(id string) *split {
	s := f.splits[id]
	if s == nil {
		s = f.newSplit(id, noProgress)
	}
	f.move(s, noProgress)
	return s
}

func (f *Feed) markIdle(ids ...string) {
	for _, id := range ids {
		f.watermarks.move(f.splits[id].input, idleProgress)
	}
	f.alignment.onIdle(ids, f.watermarks.combine())
	f.publish()
}

// forget drops a split, which must be idle.
func (f *Feed) forget(s *split) {
	f.watermarks.move(s.input, progress{watermark: StartOfTime, idle: true, ended: true})
	delete(f.splits, s.id)
	f.alignment.forget(s.id)
	if len(s.skips) > 0 {
		f.usedSkips[s.id] = true
	}
	if f.Forgotten != nil {
		f.Forgotten(s.id)
	}
}

func (f *Feed) move(s *split, p progress) {
	f.watermarks.move(s.input, p)
	f.publish()
}

func (f *Feed) publish() {
	if !f.chain.ending {
		p := f.watermarks.combine()
		p.ended = p.idle && f.ended
		f.chain.forwardProgress(p)
		f.chain.watermark = max(f.chain.watermark, p.watermark)
	}
}

func (f *Feed) positions() Items {
	saved := Items{UID: f.id.UID, State: SplitsState, HaveWatermarks: true}
	for _, s := range f.splits {
		if s.position != nil {
			saved.Items = append(saved.Items, Item{ID: s.id, Value: s.position, Records: s.records, Watermark: s.input.watermark})
		}
	}
	return saved
}
