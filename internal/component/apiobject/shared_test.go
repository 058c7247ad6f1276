package apiobject

import (
	"encoding/json"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/slipway-k8s/slipway/internal/component/encode"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

func TestASharedDocumentKeepsTheFieldsOfOthers(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	asJSON := func(text string) json.RawMessage {
		data, err := yaml.YAMLToJSON([]byte(text))
		check(err)
		return data
	}
	want := func(own string) Object {
		return SharedConfigMap("a", Shared{Key: "k", Own: asJSON(own), Defaults: asJSON("{repository: upstream}")})
	}
	// edited is what Slipway wrote for own, once someone has replaced the document.
	edited := func(own, document string) json.RawMessage {
		var live corev1.ConfigMap
		check(json.Unmarshal(want(own).JSON, &live))
		live.Data["k"] = document
		return encode.JSON(live)
	}
	bare := func(labels map[string]string, document string) json.RawMessage {
		return encode.JSON(corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Data: map[string]string{"k": document}})
	}
	for name, c := range map[string]struct {
		live        json.RawMessage
		own, merged string
	}{
		"new":                {nil, "{a: 1, gone: null}", "{a: 1, repository: upstream}"},
		"kubeadm's":          {bare(nil, "{a: 0, b: {c: 2}, gone: 3, repository: mirror}"), "{a: 1, gone: null}", "{a: 1, b: {c: 2}, repository: mirror}"},
		"an older Slipway's": {bare(map[string]string{state.ManagedByLabel: state.ManagedBy}, "{old: 1}"), "{a: 1}", "{a: 1, repository: upstream}"},
		"damaged":            {bare(nil, "{"), "{a: 1}", "{a: 1, repository: upstream}"},
		"no longer set":      {edited("{a: {b: 1}, c: {d: 1}}", "{a: {b: 1}, c: {d: 1, theirs: 2}, e: {}}"), "{f: 1}", "{c: {theirs: 2}, e: {}, f: 1, repository: upstream}"},
	} {
		object := want(c.own).Over(c.live)
		var got corev1.ConfigMap
		check(json.Unmarshal(object.JSON, &got))
		if string(asJSON(got.Data["k"])) != string(asJSON(c.merged)) {
			t.Errorf("%s: got\n%swant %s", name, got.Data["k"], c.merged)
		}
		if again := object.Over(object.JSON); string(again.JSON) != string(object.JSON) {
			t.Errorf("%s: a second merge makes %s of %s", name, again.JSON, object.JSON)
		}
	}
}
