package codec_test

import (
	"google.golang.org/protobuf/proto"

	"github.com/weir-io/weir/internal/codec"
	"github.com/weir-io/weir/internal/wire"
)

// Package wire imports codec, so codec's own tests can reach it only from here.
func init() {
	codec.ThroughWire = func(s *codec.Schema, stored bool) (*codec.Schema, error) {
		sent := &wire.Operator{States: []*wire.State{{Value: wire.SchemaOf(s)}}}
		received := new(wire.Operator)
		if stored {
			sent.DropHints()
		}
		data, err := proto.Marshal(sent)
		if err == nil {
			err = proto.Unmarshal(data, received)
		}
		if err != nil {
			return nil, err
		}
		return received.States[0].Value.Decode(), nil
	}
}
