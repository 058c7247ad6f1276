package cli

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
)

type deadNetwork struct{ logins atomic.Int32 }

func (n *deadNetwork) Dial(context.Context, clusterfile.Node) (*agentapi.Client, error) {
	n.logins.Add(1)
	return nil, errors.New("no route to host")
}

func TestHostsAreAskedOnlyForANodeThatTheFileDoesNotName(t *testing.T) {
	c, err := clusterfile.Parse([]byte(`{apiVersion: slipway/v1, kind: Cluster, name: prod, kubernetes: v1.34.3, nodes: [
		{name: cp1, address: 192.0.2.11, role: control-plane, ssh: {host: alias}}, {address: 192.0.2.21, role: worker}]}`))
	if err != nil {
		t.Fatal(err)
	}
	var network deadNetwork
	for word, want := range map[string]string{"CP1": "alias", "alias": "alias", "192.0.2.11": "alias", "192.0.2.21": "192.0.2.21"} {
		if node, err := findNode(t.Context(), &network, c, word); err != nil || node.SSH.Host != want || network.logins.Load() > 0 {
			t.Errorf("%s is %q, %v, after %d logins", word, node.SSH.Host, err, network.logins.Load())
		}
	}
	_, err = findNode(t.Context(), &network, c, "w1")
	if err == nil || !strings.Contains(err.Error(), `no node is known as "w1"`) || !strings.Contains(err.Error(), "192.0.2.21 could not be asked for its name: no route") {
		t.Errorf("got %v", err)
	}
}
