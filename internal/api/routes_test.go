package api

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

func TestTheOpenAPIFileHasEveryRouteAndNoOther(t *testing.T) {
	var file struct {
		Paths map[string]map[string]json.RawMessage
	}
	text, err := os.ReadFile("../../docs/openapi.yaml")
	if err == nil {
		err = yaml.Unmarshal(text, &file)
	}
	if err != nil {
		t.Fatal(err)
	}
	var described, served []string
	for path, operations := range file.Paths {
		delete(operations, "parameters")
		for method := range operations {
			described = append(described, strings.ToUpper(method)+" "+path)
		}
	}
	for _, r := range routes {
		served = append(served, r.method+" "+r.path)
	}
	slices.Sort(described)
	slices.Sort(served)
	if !slices.Equal(described, served) {
		t.Fatalf("the file has\n%q\nand the server\n%q", described, served)
	}
}
