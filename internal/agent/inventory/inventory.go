// Package inventory keeps the host's account of what Slipway has put on it, and the cluster's records beside that.
//
// Every file, key and certificate is entered in the Inventory before it is written, so whatever is installed can
// be observed and undone. The inventory has a second copy, because no other host could give it back. The package
// also stores the Journal of a restart, which package process carries out.
package inventory

import (
	"github.com/slipway-k8s/slipway/internal/agent/hostfs"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// Inventory is what Slipway has put on this host. An entry is saved before the
// thing it describes is made, so nothing installed is ever unaccounted for.
type Inventory struct {
	Identity  *state.Identity         `json:"identity,omitempty"`
	Entries   map[string]Entry        `json:"entries"`
	Processes map[string]ProcessEntry `json:"processes"`
	Sysctls   []string                `json:"sysctls,omitempty"`
	// Images are the references that were imported.
	Images []string `json:"images,omitempty"`
	// Copied says that the inventory has a copy, which an earlier Slipway did not make.
	Copied bool `json:"copied,omitempty"`
	// Superseded is the last generation of which the host learned that it was newer than its own.
	Superseded int `json:"superseded,omitempty"`
	state.Legacy
}

// Kind says what is at the path of an Entry.
type Kind string

// The kinds of entries.
const (
	KindFile Kind = "file" // or link
	KindKey  Kind = "key"  // of the key set
	KindCert Kind = "certificate"
	KindPart Kind = "part" // a certificate's other file
	KindDir  Kind = "dir"
	KindData Kind = "data" // a folder whose contents belong to the cluster
)

// Entry describes one path that Slipway manages.
type Entry struct {
	Kind Kind `json:"kind"`
	// Written is what Slipway last put in a file.
	Written state.File `json:"written,omitzero"`
	Secret  bool       `json:"secret,omitempty"`
	// Original is the copy of a file that was at the path before Slipway.
	Original string `json:"original,omitempty"`
	// Existed says that a folder was there before Slipway, holding Kept.
	Existed bool     `json:"existed,omitempty"`
	Kept    []string `json:"kept,omitempty"`
	// Owner is the user and group that a folder was given to.
	Owner string `json:"owner,omitempty"`
	// Form and CA say how to read a certificate.
	Form state.Form `json:"form,omitempty"`
	CA   state.CA   `json:"ca,omitempty"`
	// Serial is that of the key set when a certificate was issued.
	Serial int `json:"serial,omitempty"`
}

// ProcessEntry describes one unit or static pod that Slipway manages.
type ProcessEntry struct {
	state.Runner
	// Outdated is the run that was under way when its files were last replaced.
	Outdated string        `json:"outdated,omitempty"`
	Request  state.Request `json:"request,omitzero"`
}

// New returns the inventory of a blank host.
func New() *Inventory {
	return &Inventory{Entries: map[string]Entry{}, Processes: map[string]ProcessEntry{}}
}

// Started records a new start by r, which answers any request.
func (inv *Inventory) Started(r state.Runner, outdated string) {
	request := inv.Processes[r.Name].Request
	request.Open = false
	inv.Processes[r.Name] = ProcessEntry{r, outdated, request}
}

// AddExisting enters a file as if Slipway had written it, unless it is missing or has an entry already.
func (inv *Inventory) AddExisting(path string, e Entry) error {
	f, err := hostfs.LoadFile(path)
	if _, known := inv.Entries[path]; f != nil && !known {
		e.Written = hostfs.Describe(*f)
		inv.Entries[path] = e
	}
	return err
}

// DataDir is where one of the usual data folders is.
func (inv *Inventory) DataDir(usual string) string {
	if target := inv.Entries[usual].Written.Link; target != "" {
		return target
	}
	return usual
}

// UnderKubeadm says that the host is in no cluster of Slipway's, and has a kubelet's
// credentials that Slipway did not put there.
func (inv *Inventory) UnderKubeadm() bool {
	_, ours := inv.Entries[layout.KubeletKubeconfig]
	return inv.Identity == nil && !ours && hostfs.Exists(layout.KubeletKubeconfig) && hostfs.Exists(layout.CACert)
}
