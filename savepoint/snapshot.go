package savepoint

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"

	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/internal/wire"
	"github.com/weir-io/weir/keygroups"
	"github.com/weir-io/weir/store"
)

const (
	metadataFile  = "_metadata"
	committedFile = "_committed"
)

// Snapshot is a checkpoint or savepoint whose metadata has been read and checked.
type Snapshot struct {
	*wire.Metadata
	Folder Location
	// Committed says that the sinks have published all that the snapshot covers.
	Committed bool
}

// Open reads the snapshot at a location: its folder, its _metadata, or the
// folder of a job's checkpoints, which stands for the newest complete one.
func Open(location Location) (*Snapshot, error) {
	if path.Base(location.path) == metadataFile {
		location = location.parent()
	}
	names, err := location.storage.list(location.path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fault.Permanent(fmt.Errorf("%s does not exist", location))
	case err != nil:
		return nil, fmt.Errorf("%s is not a snapshot's folder: %w", location, err)
	case slices.Contains(names, metadataFile):
		return openFolder(location, slices.Contains(names, committedFile))
	case slices.Contains(names, ledgerFile):
		return openNewest(location)
	}
	hint := "the folder is not a snapshot, or one that was never finished"
	for _, name := range names {
		if inner, _ := location.storage.list(location.Join(name).path); slices.Contains(inner, metadataFile) || slices.Contains(inner, ledgerFile) {
			hint = "name one of the folders inside it, such as " + location.Join(name).String()
		}
	}
	return nil, fault.Permanent(fmt.Errorf("%s is missing: %s", location.Join(metadataFile), hint))
}

func openFolder(folder Location, marked bool) (*Snapshot, error) {
	s := &Snapshot{Metadata: new(wire.Metadata), Folder: folder, Committed: marked}
	file := folder.Join(metadataFile)
	checksum, err := readEnvelope(file, metadataMagic, s.Metadata)
	if err != nil {
		return nil, err
	}
	if s.HashVersion != keygroups.HashVersion {
		return nil, fault.Permanent(fmt.Errorf("%s places keys by hash version %d, and this weir knows only %d", file, s.HashVersion, keygroups.HashVersion))
	}
	if err := checkMetadata(s.Metadata); err != nil {
		return nil, damaged(file, "%v", err)
	}
	if marked {
		marker := folder.Join(committedFile)
		if content, err := marker.read(100); err != nil {
			return nil, err
		} else if string(content) != markerFor(checksum) {
			return nil, damaged(marker, "it does not match %s", metadataFile)
		}
	}
	return s, nil
}

// markerFor ties a _committed marker to the metadata beside it.
func markerFor(checksum uint32) string { return fmt.Sprintf("committed %08x\n", checksum) }

// Operator returns the operator with a UID, or nil.
func (s *Snapshot) Operator(uid string) *wire.Operator {
	if s == nil {
		return nil
	}
	return operatorOf(s.Operators, uid)
}

// State returns a state of an operator, or nil. A nil snapshot has none.
func (s *Snapshot) State(uid, name string) *wire.State { return stateOf(s.Operator(uid), name) }

func operatorOf(operators []*wire.Operator, uid string) *wire.Operator {
	for _, o := range operators {
		if o.Uid == uid {
			return o
		}
	}
	return nil
}

func stateOf(o *wire.Operator, name string) *wire.State {
	for _, s := range o.GetStates() {
		if s.Name == name {
			return s
		}
	}
	return nil
}

// Read visits the entries that an operator's named states have in some key
// groups, and checks every byte that it reads, and that none is missing. State
// is an index into states. The bytes are valid only during the call.
func (s *Snapshot) Read(uid string, groups keygroups.Range, states []string, visit func(group, state int, key, value []byte) error) error {
	o := s.Operator(uid)
	// A run may still hold a state that the metadata has given up.
	states = slices.Clone(states)
	for i, name := range states {
		if stateOf(o, name).GetKey() == nil {
			states[i] = ""
		}
	}
	for _, run := range o.GetRuns() {
		if shared := groups.Intersect(groupsOf(run)); shared.Len() > 0 {
			if err := s.readRun(o, run, shared, states, visit); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Snapshot) readRun(o *wire.Operator, run *wire.Run, groups keygroups.Range, states []string, visit func(group, state int, key, value []byte) error) error {
	r, err := openRun(s.Folder, run)
	if err != nil {
		return err
	}
	defer r.file.Close()
	found := make([]uint64, len(states)*groups.Len())
	err = r.each(groups, states, func(group, state int, key, value []byte) error {
		found[state*groups.Len()+group-groups.Start]++
		return visit(group, state, key, value)
	})
	if err != nil {
		return err
	}
	for i, got := range found {
		name, group := states[i/groups.Len()], groups.Start+i%groups.Len()
		if name != "" && got != stateOf(o, name).Entries[group] {
			return damaged(r.location, "state %q has %d entries in key group %d, and should have %d", name, got, group, stateOf(o, name).Entries[group])
		}
	}
	return nil
}

// Verify reads and checks every byte of the snapshot.
func (s *Snapshot) Verify() error {
	space := keygroups.NewSpace(int(s.KeyGroups))
	for _, o := range s.Operators {
		var states []string
		for _, state := range o.States {
			states = append(states, state.Name)
		}
		for _, run := range o.Runs {
			if err := copyRun(io.Discard, s.Folder, run); err != nil {
				return err
			}
			err := s.Read(o.Uid, groupsOf(run), states, func(group, state int, key, _ []byte) error {
				if o.States[state].Sub != nil {
					key, _ = store.SplitKey(key)
				}
				if space.Group(keygroups.Hash(key)) != group {
					return damaged(s.Folder.Join(run.File), "key group %d holds a key of another group", group)
				}
				return nil
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}
