package statetext

import (
	"bufio"
	"fmt"
	"io"
	"strconv"

	"github.com/weir-io/weir/internal/codec"
	"github.com/weir-io/weir/internal/fault"
	"github.com/weir-io/weir/store"
)

// printer writes lines, one field at a time. After an error it writes no more.
type printer struct {
	out  *bufio.Writer
	line []byte
	err  error
}

func newPrinter(out io.Writer) *printer { return &printer{out: bufio.NewWriterSize(out, 256<<10)} }

// field begins a field, and returns the line for its value to be appended to.
func (p *printer) field(name string) []byte {
	opener := byte(',')
	if len(p.line) == 0 {
		opener = '{'
	}
	return append(append(append(p.line, opener, '"'), name...), '"', ':')
}

func (p *printer) text(name, text string)      { p.line = codec.AppendText(p.field(name), []byte(text)) }
func (p *printer) number(name string, n int64) { p.line = codec.AppendInt64(p.field(name), n) }
func (p *printer) count(name string, n uint64) { p.line = strconv.AppendUint(p.field(name), n, 10) }
func (p *printer) boolean(name string, b bool) { p.line = strconv.AppendBool(p.field(name), b) }

func (p *printer) watermark(name string, millis *int64) {
	if millis == nil {
		p.line = append(p.field(name), "null"...)
	} else {
		p.number(name, *millis)
	}
}

// object writes a field that has fields of its own.
func (p *printer) object(name string, fill func(*printer)) {
	inner := new(printer)
	fill(inner)
	p.line = append(append(p.field(name), inner.line...), '}')
	p.fail(inner.err)
}

func printArray[T any](p *printer, name string, items []T, appendItem func([]byte, T) []byte) {
	p.line = append(p.field(name), '[')
	for i, item := range items {
		if i > 0 {
			p.line = append(p.line, ',')
		}
		p.line = appendItem(p.line, item)
	}
	p.line = append(p.line, ']')
}

// encoded writes a key or a value of a state, unless the field has no name.
func (p *printer) encoded(s *state, name string, j *codec.JSON, encoded []byte) {
	if name == "" {
		return
	}
	var err error
	if p.line, err = j.Append(p.field(name), encoded); err != nil {
		p.fail(fault.BadSnapshot.Wrap(fmt.Errorf("%s: %w", s, err)))
	}
}

func (p *printer) fail(err error) {
	if p.err == nil {
		p.err = err
	}
}

// identify writes the line's type, unless that is "", and its operator and state.
func (p *printer) identify(s *state, lineType string) {
	if lineType != "" {
		p.text("type", lineType)
	}
	p.text("operator", s.uid)
	p.text("state", s.Name)
}

func (p *printer) key(s *state, e *store.Entry) {
	key, sub := s.split(e.Key)
	p.encoded(s, "key", s.keyJSON, key)
	p.encoded(s, s.subkey, s.subJSON, sub)
	if e.Part > 0 {
		p.count("part", uint64(e.Part))
	}
}

func (p *printer) end() error {
	if p.err == nil {
		p.line = append(p.line, '}', '\n')
		_, p.err = p.out.Write(p.line)
	}
	p.line = p.line[:0]
	return p.err
}

// finish flushes the lines that are complete, and returns the first error.
func (p *printer) finish(err error) error {
	p.fail(err)
	p.fail(p.out.Flush())
	return p.err
}
