package component

import "testing"

func TestEveryDataFolderHasPatternsForWhatIsMadeInIt(t *testing.T) {
	for _, settings := range []string{"{}", "paths: {etcd: /srv/etcd, containerd: /srv/containerd, kubelet: /srv/kubelet}"} {
		h := defaultSite(t, settings).host("cp1")
		made := MadeInDataFolders(h.Node.Paths)
		for _, c := range ForHost(h) {
			for _, dir := range c.Dirs {
				if dir.Data && len(made[dir.Path]) == 0 {
					t.Errorf("with a rebuilt inventory, destroy would leave all of %s", dir.Path)
				}
			}
		}
	}
}
