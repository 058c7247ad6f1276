package charset

import "testing"

func TestDecode(t *testing.T) {
	for data, want := range map[string]string{
		"":                            "",
		"é\r\n":                       "é\r\n",
		"\xef\xbb\xbfé":               "é",
		"\xff\xfe\xe9\x00\n\x00":      "é\n",
		"\xfe\xff\x00\xe9\x00\n":      "é\n",
		"\xff\xfea\x00b":              "a\ufffd",
		"\xff\xfe\x3d\xd8a\x00b\x00":  "\ufffdab",
		"no mark, so not changed\xe9": "no mark, so not changed\xe9",
	} {
		if got := string(Decode([]byte(data))); got != want {
			t.Errorf("Decode(%q) = %q, want %q", data, got, want)
		}
	}
}
