package operator

// split is how far a chain has processed one split.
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
	s := &split{id: id, input: f.frontier.add(p), last: p.watermark, origin: f.chain.Origins.add(f.id.UID, id)}
	s.input.split = id
	if !f.spentSkips[id] {
		s.skips = skipsOf(f.chain.Skips, f.id.UID, id)
	}
	f.splits[id] = s
	f.alignment.add(id, p.watermark)
	return s
}

// Resume is the part of Open that needs no reader.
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

// Activate makes splits hold the watermark from now on. It must come before their
// reader hears of them, and is for the chain's goroutine.
func (f *Feed) Activate(ids []string) {
	for _, id := range ids {
		f.hold(id)
	}
}

func (f *Feed) hold(id string) *split {
	s := f.splits[id]
	if s == nil {
		s = f.newSplit(id, noProgress)
	}
	f.move(s, noProgress)
	return s
}

func (f *Feed) markIdle(ids ...string) {
	for _, id := range ids {
		f.frontier.move(f.splits[id].input, resting)
	}
	f.alignment.rest(ids, f.frontier.combine())
	f.publish()
}

// forget lets go of a split that is idle.
func (f *Feed) forget(s *split) {
	f.frontier.move(s.input, progress{watermark: StartOfTime, idle: true, ended: true})
	delete(f.splits, s.id)
	f.alignment.forget(s.id)
	if len(s.skips) > 0 {
		f.spentSkips[s.id] = true
	}
	if f.Forgotten != nil {
		f.Forgotten(s.id)
	}
}

func (f *Feed) move(s *split, p progress) {
	f.frontier.move(s.input, p)
	f.publish()
}

func (f *Feed) publish() {
	if !f.chain.ending {
		p := f.frontier.combine()
		p.ended = p.idle && f.ended
		f.chain.pass(p)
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
