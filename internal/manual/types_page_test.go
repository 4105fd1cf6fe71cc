package manual

type Session struct {
	Pages  []string
	Seen   map[string]int64
	lookup map[string]int `weir:"-"`
}
