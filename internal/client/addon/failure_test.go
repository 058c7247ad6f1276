package addon

import (
	"net/http/httptest"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
)

func TestEditsCountFromAnAddonsFirstFailure(t *testing.T) {
	const jobPath = "/apis/batch/v1/namespaces/default/jobs/migrate"
	job := &unstructured.Unstructured{
		Object: fromYAML("{apiVersion: batch/v1, kind: Job, metadata: {name: migrate}, spec: {ttlSecondsAfterFinished: 0}}"),
	}
	api := &jobAPI{objects: map[string]object{}, outcome: "Failed"}
	server := httptest.NewServer(api)
	defer server.Close()
	named := func(name, digest string) Addon { return Addon{Addon: clusterfile.Addon{Name: name}, Digest: digest} }
	open := func(digest string, later ...Addon) *Cluster {
		migration := named("migration", digest)
		migration.objects = []object{job}
		return must(Open(&rest.Config{Host: server.URL, QPS: -1}, append([]Addon{migration}, later...), nil))
	}
	apply := func(c *Cluster, wantFailure bool) {
		t.Helper()
		if err := c.Apply(t.Context(), "migration", nil, func(string) {}); (err != nil) != wantFailure {
			t.Fatalf("the apply ended with %v", err)
		}
	}
	expectEdited := func(when string, c *Cluster, want ...string) {
		t.Helper()
		if got := must(c.Observe(t.Context()))["migration"].EditedSinceFailure; !slices.Equal(got, want) {
			t.Errorf("%s, %v count as edited, want %v", when, got, want)
		}
	}

	first := open("1", named("shop", "1"), named("database", "1"), named("old", "1"))
	expectEdited("before a failure", first)
	apply(first, true)
	expectEdited("with the file that has failed", first)

	edited := open("1", named("shop", "1"), named("database", "2"), named("new", "1"))
	expectEdited("after edits", edited, "database", "new", "old")
	apply(edited, true)
	expectEdited("after the same failure again", edited, "database", "new", "old")

	reworked := open("2", named("shop", "2"))
	expectEdited("once the failed add-on is edited too", reworked)
	apply(reworked, true)
	expectEdited("after its new failure", open("2", named("shop", "3")), "shop")

	delete(api.objects, jobPath)
	api.outcome = "Complete"
	apply(reworked, false)
	expectEdited("after a success", open("2", named("shop", "3")))
}
