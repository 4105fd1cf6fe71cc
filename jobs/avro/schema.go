package avro

import (
	"fmt"
	"strings"

	"github.com/twmb/avro"
)

type node = avro.SchemaNode

// A schema is a parsed definition.
type schema struct {
	// typed knows logical types. bare has neither those nor defaults, and so keeps every value as it is stored.
	typed, bare *avro.Schema
	root        *node
	targets     map[*node]*node // of references to named types
	hasMaps     bool
}

func parse(definition string) (*schema, error) {
	s := &schema{targets: map[*node]*node{}}
	var err error
	if s.typed, err = avro.Parse(definition); err == nil {
		s.bare, err = avro.Parse(string(s.typed.Canonical()))
	}
	if err != nil {
		return nil, fmt.Errorf("its Avro schema is invalid: %w", err)
	}
	if s.root = s.typed.Root(); s.root.Type != "record" {
		return nil, fmt.Errorf("its Avro schema is of type %s, and must be a record", s.root.Type)
	}
	named := map[string]*node{}
	walk(s.root, "", func(n *node, _ string) {
		if n.Type == "error" {
			n.Type = "record"
		}
		s.hasMaps = s.hasMaps || n.Type == "map"
		if isNamed(n) {
			named[fullName(n)] = n
		}
	})
	walk(s.root, "", func(n *node, namespace string) {
		for _, name := range []string{n.Type, namespace + "." + n.Type} { // the second wins
			if target := named[strings.TrimPrefix(name, ".")]; target != nil && isReference(n) {
				s.targets[n] = target
			}
		}
	})
	return s, s.checkEmptyValues()
}

// maxEmptyValues limits the values in a record that takes no bytes.
const maxEmptyValues = 1000

// checkEmptyValues refuses a schema under which a few bytes could stand for any number of values.
func (s *schema) checkEmptyValues() (err error) {
	counts := map[*node]int{}
	walk(s.root, "", func(n *node, _ string) {
		if n.Type == "array" && s.emptyValues(n.Items, counts) > 0 {
			err = fmt.Errorf("its Avro schema has an array of %s, which holds nothing; keep a count instead", s.describe(s.at(n.Items)))
		} else if s.emptyValues(n, counts) > maxEmptyValues {
			err = fmt.Errorf("its Avro schema has the %s, of more than %d values that hold nothing; leave them out", s.describe(s.at(n)), maxEmptyValues)
		}
	})
	return err
}

// emptyValues counts the values in a type that takes no bytes, up to maxEmptyValues+1. It returns 0 for any other type.
func (s *schema) emptyValues(n *node, counts map[*node]int) int {
	switch n = s.at(n); {
	case n.Type == "null", n.Type == "fixed" && n.Size == 0:
		return 1
	case n.Type != "record":
		return 0
	}
	if count, met := counts[n]; met {
		return count
	}
	counts[n] = 0 // the result if the record contains itself
	count := 1
	for i := range n.Fields {
		inner := s.emptyValues(&n.Fields[i].Type, counts)
		if inner == 0 {
			return 0
		}
		count = min(count+inner, maxEmptyValues+1)
	}
	counts[n] = count
	return count
}

// withoutLogicalTypes is bare with the aliases and defaults that resolution needs.
func (s *schema) withoutLogicalTypes() (*avro.Schema, error) {
	root := s.typed.Root()
	walk(root, "", func(n *node, _ string) {
		n.LogicalType = ""
		n.Precision = 0
		n.Scale = 0
		n.Props = nil
		for i := range n.Fields {
			n.Fields[i].Props = nil // a logical type may be written there too
		}
	})
	return root.Schema()
}

// walk visits each node as it is written, with the namespace that encloses it.
func walk(n *node, namespace string, visit func(n *node, namespace string)) {
	visit(n, namespace)
	switch n.Type {
	case "record", "error":
		inner := strings.TrimSuffix(strings.TrimSuffix(fullName(n), shortName(fullName(n))), ".")
		for i := range n.Fields {
			walk(&n.Fields[i].Type, inner, visit)
		}
	case "union":
		for i := range n.Branches {
			walk(&n.Branches[i], namespace, visit)
		}
	case "array":
		walk(n.Items, namespace, visit)
	case "map":
		walk(n.Values, namespace, visit)
	}
}

// at follows a reference to a named type.
func (s *schema) at(n *node) *node {
	if target := s.targets[n]; target != nil {
		return target
	}
	return n
}

// branches returns those of a union, or else the node itself.
func (s *schema) branches(n *node) (branches []*node) {
	if n.Type != "union" {
		return []*node{n}
	}
	for i := range n.Branches {
		branches = append(branches, s.at(&n.Branches[i]))
	}
	return branches
}

func isNamed(n *node) bool { return n.Type == "record" || n.Type == "enum" || n.Type == "fixed" }

func isReference(n *node) bool {
	switch n.Type {
	case "null", "boolean", "int", "long", "float", "double", "bytes", "string", "array", "map", "union":
		return false
	}
	return !isNamed(n)
}

func fullName(n *node) string {
	if n.Namespace == "" || strings.Contains(n.Name, ".") {
		return n.Name
	}
	return n.Namespace + "." + n.Name
}

func shortName(name string) string { return name[strings.LastIndexByte(name, '.')+1:] }

// logicalType returns "" for one that the library ignores, as Avro asks of one that is unknown.
func logicalType(n *node) string {
	switch {
	case !n.OkLogicalType():
		return ""
	case n.LogicalType == "decimal":
		return fmt.Sprintf("decimal(%d, %d)", n.Precision, n.Scale)
	}
	return n.LogicalType
}

// describe names a type in a message.
func (s *schema) describe(n *node) string {
	text := n.Type
	switch n.Type {
	case "union":
		var names []string
		for _, branch := range s.branches(n) {
			names = append(names, s.describe(branch))
		}
		return "[" + strings.Join(names, ", ") + "]"
	case "record", "enum":
		text += " " + shortName(n.Name)
	case "fixed":
		text = fmt.Sprintf("fixed(%d) %s", n.Size, shortName(n.Name))
	}
	if logical := logicalType(n); logical != "" {
		text += " as " + logical
	}
	return text
}

func join(at, field string) string { return strings.TrimPrefix(at+"."+field, ".") }
