package pki

import (
	"bytes"
	"testing"
)

func FuzzAdoptEncryption(f *testing.F) {
	f.Add([]byte("resources: [{resources: [secrets, configmaps], providers: [{aescbc: {keys: [{name: a, secret: YQ==}]}}]}, {resources: ['*.*'], providers: [{identity: {}}]}]"))
	f.Fuzz(func(t *testing.T, config []byte) {
		adopted, encrypts, err := AdoptEncryption(config)
		if err != nil {
			return
		}
		if again, still, err := AdoptEncryption(adopted); err != nil || still != encrypts || !bytes.Equal(again, adopted) {
			t.Errorf("adopting\n%s\nagain gives\n%s\n%v", adopted, again, err)
		}
	})
}

func FuzzKubeconfig(f *testing.F) {
	f.Add([]byte("clusters: [{name: a, cluster: {server: b, certificate-authority-data: YQ==}}]\nusers: [{name: c, user: {client-key-data: YQ==}}]"))
	f.Fuzz(func(t *testing.T, data []byte) {
		k, err := ParseKubeconfig(data)
		if err != nil || k.UserName == "" {
			return
		}
		if data, err = k.Marshal(); err != nil {
			return
		}
		if _, err := ParseKubeconfig(data); err != nil {
			t.Errorf("%s\nis not read back: %v", data, err)
		}
	})
}
