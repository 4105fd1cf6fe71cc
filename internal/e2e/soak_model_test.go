//go:build soak

package e2e

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	soakFiles = 4
	soakUsers = 24_000 // each has a KiB of state
	soakTick  = 100 * time.Millisecond
	// Each file gains so many events in a tick.
	soakEventsPerTick = 15
	// Visits last a second, and shops are summed over five.
	visitMs, shopMs = 1000, 5000
)

// soakModel writes the soak's input, and ticks off what the job commits against what it must. It shares no code with weir or the job.
type soakModel struct {
	dir    string
	random *rand.Rand

	mu            sync.Mutex
	now           int64 // event time, which keeps pace with the clock
	events, lines int64
	users         [soakUsers]tally
	visits        map[int64]*soakVisit
	shops         map[int64]int64
	owed          map[string]bool
	parts         map[string]bool // those that have been read
	committedTo   int64           // the latest event time in them
	wrong         []string
}

type soakVisit struct{ start, steps, sum int64 }

func newSoakModel(dir string, seed uint64) *soakModel {
	return &soakModel{
		dir: dir, random: rand.New(rand.NewPCG(seed, 1)),
		visits: map[int64]*soakVisit{}, shops: map[int64]int64{}, owed: map[string]bool{}, parts: map[string]bool{},
	}
}

func (m *soakModel) owe(format string, args ...any) {
	m.owed[fmt.Sprintf(`"`+format+`"`, args...)] = true
}

// tick appends events to every file. The first has one for each user, so that the state is soon at its full size.
func (m *soakModel) tick() (err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.closeWindows(m.now%visitMs == 0, m.now%shopMs == 0)
	for file := range int64(soakFiles) {
		var text strings.Builder
		for i := int64(0); i < soakEventsPerTick || m.now == 0 && i < soakUsers/soakFiles; i++ {
			user := i
			if m.now > 0 {
				user = m.random.Int64N(soakUsers / soakFiles)
			}
			text.WriteString(m.pay(user*soakFiles+file, (m.now/visitMs*50+m.random.Int64N(50))*soakFiles+file))
		}
		events, failure := os.OpenFile(filepath.Join(m.dir, "events", fmt.Sprint(file, ".jsonl")), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
		if failure != nil {
			return failure
		}
		_, failure = events.WriteString(text.String())
		err = errors.Join(err, failure, events.Close())
	}
	m.now += soakTick.Milliseconds()
	return err
}

func (m *soakModel) pay(user, visit int64) (line string) {
	id, amount := m.events, m.random.Int64N(1000)
	m.events++
	if m.visits[visit] == nil {
		m.visits[visit] = &soakVisit{start: m.now}
	}
	u := &m.users[user]
	v := m.visits[visit]
	u.Count++
	u.Total += amount
	v.steps++
	v.sum += amount
	m.shops[user%97] += amount
	m.owe("at %d user %d has paid %d in %d", m.now, user, u.Total, u.Count)
	m.owe("payment %d is step %d", id, v.steps)
	m.owe("payment %d of %d is settled", id, amount)
	return fmt.Sprintf(`{"id":%d,"user":%d,"visit":%d,"amount":%d,"time":%d}`+"\n", id, user, visit, amount, m.now)
}

func (m *soakModel) closeWindows(visits, shops bool) {
	if visits {
		for id, v := range m.visits {
			m.owe("visit %d from %d brought %d", id, v.start, v.sum)
		}
		clear(m.visits)
	}
	if shops {
		for id, sum := range m.shops {
			m.owe("shop %d from %d took %d", id, (m.now-1)/shopMs*shopMs, sum)
		}
		clear(m.shops)
	}
}

// flow ticks until it is stopped, whatever becomes of the job.
func (m *soakModel) flow() (stop func() error) {
	stopping := make(chan struct{})
	stopped := make(chan error, 1)
	go func() {
		var err error
		for next := time.Now(); err == nil; err = m.tick() {
			next = next.Add(soakTick)
			select {
			case <-time.After(time.Until(next)):
			case <-stopping:
				stopped <- nil
				return
			}
		}
		stopped <- err
	}()
	return sync.OnceValue(func() error {
		close(stopping)
		err := <-stopped
		m.mu.Lock()
		defer m.mu.Unlock()
		m.closeWindows(true, true)
		return err
	})
}

// audit reads the parts that are new. It returns the event times that the input and the output have reached.
func (m *soakModel) audit() (written, committed int64, err error) {
	parts, err := filepath.Glob(filepath.Join(m.dir, "out", "part-*"))
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, part := range parts {
		if m.parts[part] {
			continue
		}
		content, err := os.ReadFile(part)
		if err != nil {
			return 0, 0, err
		}
		m.parts[part] = true
		for line := range strings.Lines(string(content)) {
			m.tickOff(strings.TrimSuffix(line, "\n"), part)
		}
	}
	return m.now, m.committedTo, err
}

func (m *soakModel) tickOff(line, part string) {
	m.lines++
	if !m.owed[line] {
		m.wrong = append(m.wrong, line+" in "+filepath.Base(part))
	}
	delete(m.owed, line)
	if strings.HasPrefix(line, `"at `) {
		var at int64
		_, _ = fmt.Sscanf(line, `"at %d`, &at)
		m.committedTo = max(m.committedTo, at)
	}
}

// verdict is for when the job has finished. Every part that was read must still be there.
func (m *soakModel) verdict() (err error) {
	if _, _, err := m.audit(); err != nil {
		return err
	}
	for part := range m.parts {
		_, gone := os.Stat(part)
		err = errors.Join(err, gone)
	}
	if len(m.wrong) > 0 {
		err = errors.Join(err, fmt.Errorf("%d lines are wrong or repeated, such as %s", len(m.wrong), m.wrong[0]))
	}
	if len(m.owed) > 0 {
		err = errors.Join(err, fmt.Errorf("%d lines are missing, such as %s", len(m.owed), slices.Min(slices.Collect(maps.Keys(m.owed)))))
	}
	return err
}
