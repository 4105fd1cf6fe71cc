package files

import (
	"context"
	"fmt"
	"slices"
)

// headBytes is how much of a file tells it from a later one in the same inode.
const headBytes = 4 << 10

// lookout finds renames in a followed folder whose readers are in several
// processes. It cannot know what they have read, so it ends the attempt before
// any is given the new name. The next goes by the checkpoint: it refuses the file
// if that covers any of it, and otherwise reads it once.
type lookout struct {
	// files has the names that each identity was listed under. Where the file system
	// records no time of creation, as over NFS, read is the file's first bytes.
	files map[uint64][]entry
}

// check looks at the folders that were read anew.
func (o *lookout) check(ctx context.Context, l *listing) error {
	if o.files == nil {
		o.files = map[uint64][]entry{}
	}
	in := input{folder: l.root}
	for _, f := range l.folders {
		if f.sighted {
			continue
		}
		for _, id := range f.ids {
			st, err := statPath(in.path(id))
			if err != nil {
				continue // its reader will say what is wrong
			}
			if err := o.sight(ctx, entry{id: id, path: in.path(id)}, st); err != nil {
				return err
			}
		}
		f.sighted = true
	}
	return nil
}

func (o *lookout) sight(ctx context.Context, file entry, st status) error {
	identity := st.identity()
	names := o.files[identity]
	at := slices.IndexFunc(names, func(e entry) bool { return e.id == file.id })
	if at < 0 {
		var links []entry
		for _, old := range names {
			if now, err := statPath(old.path); err == nil && now.identity() == identity {
				links = append(links, old)
			} else if st.size > 0 && begins(ctx, file.path, old.read) {
				return fmt.Errorf("%s was renamed to %s, and another worker may have read some of it; "+
					"a restart reads it under the new name, unless a checkpoint covers that", old.id, file.path)
			}
		}
		at, names = len(links), slices.Concat(links, []entry{file})
		o.files[identity] = names
	}
	if st.born == 0 && names[at].read.length < min(st.size, headBytes) {
		names[at].read = head(ctx, file.path)
	}
	return ctx.Err()
}

// head returns as much of a file's start as can be read.
func head(ctx context.Context, path string) (p prefix) {
	if file, err := open(path); err == nil {
		defer file.Close()
		p, _ = p.extend(ctx, file, headBytes)
	}
	return p
}
