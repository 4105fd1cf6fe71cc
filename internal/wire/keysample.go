package wire

// Plus returns the sum of two samples, either of which may be nil.
func (s *KeySample) Plus(other *KeySample) *KeySample {
	return &KeySample{Records: s.GetRecords() + other.GetRecords(), Keys: s.GetKeys() + other.GetKeys(), Found: s.GetFound() + other.GetFound()}
}

// Rate returns the share of its keys that were found, or 0 if it has none.
func (s *KeySample) Rate() float64 { return float64(s.GetFound()) / float64(max(s.GetKeys(), 1)) }
