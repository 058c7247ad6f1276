package addon

import "testing"

func FuzzManifests(f *testing.F) {
	f.Add("# a\n---\napiVersion: v1\nkind: List\nitems: [{apiVersion: v1, kind: Pod, metadata: {name: a}}]\n---\n{\"apiVersion\": \"v1\", \"kind\": \"Pod\", \"metadata\": {\"name\": \"b\"}}")
	f.Fuzz(func(t *testing.T, text string) {
		objects, err := parseObjects(text)
		for _, o := range objects {
			if err != nil || o.GetAPIVersion() == "" || o.GetKind() == "" || o.GetName() == "" {
				t.Errorf("got %v, %v", o, err)
			}
		}
	})
}
