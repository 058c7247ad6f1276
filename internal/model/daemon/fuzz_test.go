package daemon

import (
	"encoding/json"
	"testing"
)

func FuzzConfigurations(f *testing.F) {
	f.Add([]byte(`{"format":1,"listen":"127.0.0.1:1","health":"[::1]:2","backends":["192.0.2.1:3"],"caFile":"a","certFile":"b","keyFile":"c",
		"node":"n","server":"https://a","clientPEM":"d","cache":"e","cniConfig":"f","podCIDR":"10.0.0.0/8","address":"192.0.2.1","virtual":"192.0.2.2"}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		readsBack(t, ParseBalancer, data)
		readsBack(t, ParsePodNetwork, data)
		readsBack(t, ParseVirtualIP, data)
	})
}

func readsBack[T any](t *testing.T, parse func([]byte) (T, error), data []byte) {
	c, err := parse(data)
	if err != nil {
		return
	}
	if data, err = json.Marshal(c); err == nil {
		_, err = parse(data)
	}
	if err != nil {
		t.Errorf("%s: %v", data, err)
	}
}
