package podnet

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/slipway-k8s/slipway/internal/agent/hostfs"
	"github.com/slipway-k8s/slipway/internal/agent/netpolicy"
)

const (
	// runDir is root's alone. It is under /run so that it goes with the pods when the host does.
	runDir = "/run/slipway-pod-network"
	// attachmentDir has a file for each address that a pod has on this node, written by the CNI plugin.
	attachmentDir = runDir + "/attachments"
)

// attachment says which sandbox has an address.
type attachment struct {
	netpolicy.Attachment
	Sandbox string `json:"sandbox"`
}

// path is named after the address, so that a pod replaces whichever had that before.
func (a attachment) path() string { return filepath.Join(attachmentDir, a.Address.String()+".json") }

func (a attachment) save() error {
	data, err := json.Marshal(a)
	if err == nil {
		err = os.MkdirAll(attachmentDir, 0o700)
	}
	if err == nil {
		_, err = ensureFile(a.path(), data, 0o600)
	}
	return err
}

func readAttachments() ([]attachment, error) {
	var all []attachment
	for _, path := range hostfs.Glob(attachmentDir + "/*.json") {
		var a attachment
		data, err := os.ReadFile(path)
		if err == nil {
			err = json.Unmarshal(data, &a)
		}
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		all = append(all, a)
	}
	return all, nil
}

func removeAttachments(sandbox string) error {
	all, err := readAttachments()
	for _, a := range all {
		if a.Sandbox == sandbox {
			err = errors.Join(err, os.RemoveAll(a.path()))
		}
	}
	return err
}
