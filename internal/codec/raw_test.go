package codec

import (
	"bytes"
	"testing"
)

func TestRawValuesAreTakenApartAndPutTogether(t *testing.T) {
	type window struct {
		Name    string
		Records []string
		Last    int64
	}
	c, err := For[window]()
	if err != nil {
		t.Fatal(err)
	}
	j := jsonOf(t, c.Schema())
	rawOf := func(w window) Raw {
		encoded, err := c.Append(nil, &w)
		if err != nil {
			t.Fatal(err)
		}
		r, err := j.Raw(encoded)
		if err != nil {
			t.Fatal(err)
		}
		return r
	}
	whole := rawOf(window{"w", []string{"c", "d"}, -7})
	records := whole.Field("Records")
	earlier := []Raw{rawOf(window{Records: []string{"a", "b"}}).Field("Records"), rawOf(window{}).Field("Records")}
	for _, c := range []struct {
		got  Raw
		want []string
	}{
		{records.After(earlier), []string{"a", "b", "c", "d"}},
		{records.WithElements(records.Elements()[1:]), []string{"d"}},
		{records.WithElements(nil), nil},
	} {
		got := whole.WithField("Records", c.got)
		if !bytes.Equal(got.Bytes(), rawOf(window{"w", c.want, -7}).Bytes()) || c.got.Len() != len(c.want) {
			t.Errorf("%q is not a window of %q", got.Bytes(), c.want)
		}
	}
	missing := whole.Field("None")
	if whole.Field("Last").Int64() != -7 || missing.IsList() || !bytes.Equal(whole.WithField("None", missing.After(earlier)).Bytes(), whole.Bytes()) {
		t.Errorf("the fields of %q are misread", whole.Bytes())
	}
	if _, err := j.Raw(whole.Bytes()[:3]); err == nil {
		t.Error("a value that is cut short is taken")
	}
}
