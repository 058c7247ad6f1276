package release

import "testing"

func FuzzParseVersion(f *testing.F) {
	f.Add("v1.34.3")
	f.Add("1.034.99999")
	f.Fuzz(func(t *testing.T, text string) {
		if v, err := ParseVersion(text); err == nil {
			if again, err := ParseVersion(v.String()); err != nil || again != v {
				t.Errorf("%v is read back as %v, %v", v, again, err)
			}
		}
	})
}
