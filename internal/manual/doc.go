// Package manual holds only tests. They compile and run the Go examples of the
// manual, and fail when a page and its code differ. They also hold the module to
// the layers of docs/architecture.md, and to one statement on a line.
//
// The examples of docs/NAME.md, in order, are all that follows the imports in NAME_page_test.go.
package manual
