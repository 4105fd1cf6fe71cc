package objstorage

import (
	"context"
	"strings"
	"sync"
	"testing"
)

var background = context.Background()

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestParse(t *testing.T) {
	for text, want := range map[string]string{
		"/a/b/": "/a/b", "file:///a%20b": "/a b", "file:/a": "/a", "file://localhost/a": "/a", "/a/b://c": "/a/b:/c",
		"s3://bucket": "s3://bucket", "s3://bucket//a b/../c/": "s3://bucket/c",
		"": "", "file://a/b": "", "hdfs://a/b": "", "s3://": "", "s3://host:9000/bucket": "", "/\xff": "",
	} {
		if got, err := Parse(text); got.String() != want || (err == nil) != (want != "") {
			t.Errorf("%q gave %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestAMistypedLocationIsNotTakenForALocalFolder(t *testing.T) {
	for _, text := range []string{"s3:/bucket", "s3:bucket", "~/checkpoints", "~"} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), "./"+text) {
			t.Errorf("%s gives %v", text, err)
		}
		must(Parse("./" + text))
	}
}

func TestOneOfManyRivalsCreatesAFileWithNoLock(t *testing.T) {
	for range 20 {
		file := must(Parse(t.TempDir())).Join("file")
		errs := make([]error, 8)
		var rivals sync.WaitGroup
		for i := range errs {
			rivals.Go(func() { errs[i] = file.WriteNew(background, []byte{byte(i)}) })
		}
		rivals.Wait()
		content := must(file.ReadAll(background, 1))
		for i, err := range errs {
			if (err == nil) != (byte(i) == content[0]) {
				t.Fatalf("the file is rival %d's, and they were told: %v", content[0], errs)
			}
		}
	}
}
