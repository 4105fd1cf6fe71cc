package verdict

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/weir-io/weir/internal/codec"
	"github.com/weir-io/weir/internal/job"
	"github.com/weir-io/weir/internal/wire"
)

// The limits of what is shown of one sink or state.
const (
	maxSamples      = 5
	maxSampleFields = 10
	maxValueBytes   = 1000
	maxFieldBytes   = 200
)

// sample returns what to show of two values in JSON, either of which may be nil.
func (p *typePair) sample(was, now json.RawMessage) job.Sample {
	s := job.Sample{Old: clipped(was, maxValueBytes), New: clipped(now, maxValueBytes)}
	differing, _ := p.differingFields(was, now)
	for _, f := range differing[:min(len(differing), maxSampleFields)] {
		s.Fields = append(s.Fields, job.FieldSample{Field: f.Field, Old: clipped(f.Old, maxFieldBytes), New: clipped(f.New, maxFieldBytes)})
	}
	return s
}

// clipped replaces long JSON with a string that holds its beginning.
func clipped(value json.RawMessage, limit int) json.RawMessage {
	if len(value) <= limit {
		return value
	}
	return codec.AppendText(nil, []byte(strings.ToValidUTF8(string(value[:limit]), "")+"…"))
}

// differingFields returns the fields in which two structs differ, and counts those in which they agree. Added fields are neither.
func (p *typePair) differingFields(was, now json.RawMessage) (differing []job.FieldSample, equal int) {
	var walk func(f job.FieldSample, oldType, newType *wire.Schema)
	walk = func(f job.FieldSample, oldType, newType *wire.Schema) {
		oldFields := membersOf(f.Old, oldType)
		newFields := membersOf(f.New, newType)
		switch {
		case oldFields != nil && newFields != nil:
			for _, field := range pointee(oldType).Fields {
				inner := job.FieldSample{Field: join(f.Field, field.Name), Old: oldFields[field.Name], New: newFields[field.Name]}
				walk(inner, field.Schema, fieldNamed(pointee(newType), field.Name).GetSchema())
			}
		case bytes.Equal(f.Old, f.New):
			equal++
		case f.Field != "":
			differing = append(differing, f)
		}
	}
	walk(job.FieldSample{Old: was, New: now}, p.schemas[oldSide], p.schemas[newSide])
	return differing, equal
}

// membersOf returns nil unless the value is a struct.
func membersOf(value json.RawMessage, schema *wire.Schema) (members map[string]json.RawMessage) {
	if value == nil || !hasKind(pointee(schema), codec.Struct) || json.Unmarshal(value, &members) != nil {
		return nil
	}
	return members
}
