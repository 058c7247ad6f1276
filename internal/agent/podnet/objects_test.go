package podnet

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestWhatIsKeptOfAPod(t *testing.T) {
	const running = `"status": {"phase": "Running", "podIPs": [{"ip": "10.244.1.2"}, {"ip": "fd00::2"}]}`
	for object, want := range map[string]string{
		`{"metadata": {"uid": "u", "labels": {"a": "b"}}, "spec": {
			"initContainers": [{"ports": [{"name": "once", "containerPort": 1}]}, {"restartPolicy": "Always", "ports": [{"name": "side", "containerPort": 2}]}],
			"containers": [{"ports": [{"containerPort": 3}, {"name": "dns", "protocol": "UDP", "containerPort": 53}]}]}, ` + running + `}`: `"uid":"u","labels":{"a":"b"},` +
			`"addresses":["10.244.1.2","fd00::2"],"ports":[{"name":"dns","protocol":"UDP","containerPort":53},{"name":"side","protocol":"","containerPort":2}]}`,
		`{"metadata": {"uid": "u"}, "spec": {"hostNetwork": true}, ` + running + `}`:                     `"uid":"u"}`,
		`{"metadata": {"uid": "u"}, "status": {"phase": "Succeeded", "podIPs": [{"ip": "10.244.1.2"}]}}`: `"uid":"u"}`,
		`{"metadata": {"uid": "mirror's", "annotations": {"kubernetes.io/config.mirror": "static"}}}`:    `"uid":"static"}`,
	} {
		pod, _, err := podKind.decode(json.NewDecoder(strings.NewReader(object)))
		if got := string(must(json.Marshal(pod))); err != nil || got != `{"namespace":"","name":"",`+want {
			t.Errorf("of %s\nis kept %s, %v", object, got, err)
		}
	}
}
