// Package released gives tests the files that a release of Slipway wrote, which every later one
// must read. Only the release's own code makes them, so no flag rewrites them. Their keys guard nothing.
package released

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"testing"
)

// Path returns where a file of the release 88ad1d4 lies, beside the package under test.
func Path(name string) string { return filepath.Join("testdata", "released", "88ad1d4", name) }

// Read returns the content of such a file.
func Read(t *testing.T, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(Path(name))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// Kept fails the test unless a value, as JSON, has all that the release wrote. It may have more fields.
// JSON that is encoded already goes in as a json.RawMessage.
func Kept(t *testing.T, written []byte, value any) {
	t.Helper()
	again, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	for _, loss := range losses("", decode(t, written), decode(t, again)) {
		t.Errorf("of what the release wrote, %s", loss)
	}
}

func decode(t *testing.T, data []byte) (value any) {
	t.Helper()
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		t.Fatal(err)
	}
	return value
}

func losses(path string, was, now any) (found []string) {
	switch was := was.(type) {
	case map[string]any:
		if now, isObject := now.(map[string]any); isObject {
			for key, field := range was {
				found = append(found, losses(path+"."+key, field, now[key])...)
			}
			return found
		}
	case []any:
		if now, isList := now.([]any); isList && len(now) == len(was) {
			for i := range was {
				found = append(found, losses(fmt.Sprintf("%s[%d]", path, i), was[i], now[i])...)
			}
			return found
		}
	}
	if reflect.DeepEqual(was, now) {
		return nil
	}
	return []string{fmt.Sprintf("%s was %v and is %v", path, was, now)}
}
