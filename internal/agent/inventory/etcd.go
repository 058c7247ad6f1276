package inventory

import (
	"path/filepath"
	"slices"

	"github.com/slipway-k8s/slipway/internal/agent/hostfs"
	"github.com/slipway-k8s/slipway/internal/model/layout"
)

// The folders in etcd's data folder. Slipway's own are there so that a rename can move data in and out.
const (
	EtcdMember       = "member"
	FormerEtcdMember = "former-member"
	// StagedFolder holds restored data until it is put in place.
	StagedFolder = "slipway-restore"
	// AsidePrefix, followed by the time, names a folder with the data from before a restore.
	AsidePrefix = "before-restore-"
)

// MemberData is the folder with the data of the host's etcd member.
const MemberData = layout.EtcdData + "/" + EtcdMember

// HasEtcdData says whether the host has the data of an etcd member.
func HasEtcdData() bool {
	return len(hostfs.Glob(MemberData+"/wal/*.wal")) > 0
}

// besideEtcd lists what in etcd's folder is not a member's data. Operators keep
// snapshots there, since it is the one folder that etcd's pod can write to.
// Mounts are left to trees, which spares and names them.
func (inv *Inventory) besideEtcd(dir string, trees *hostfs.TreeRemover) []string {
	if dir != inv.DataDir(layout.EtcdData) {
		return nil
	}
	own := []string{EtcdMember, FormerEtcdMember, StagedFolder, AsidePrefix + "*"}
	names, _ := namesBeside(dir, own) // emptying it reports the same error
	return slices.DeleteFunc(names, func(name string) bool { return trees.Mounts[filepath.Join(dir, name)] })
}
