// Package lab runs blank Linux hosts, with systemd and OpenSSH, on this machine.
//
// A lab is a folder and one supervisor process. The supervisor is PID 1 of a
// PID namespace and has its own mount and network namespaces; the hosts, their
// mounts and their bridge all live inside those. However the supervisor ends,
// the kernel takes everything else with it, and only files and empty cgroups
// are left for Down to remove.
//
// Each host is a runc container whose root is an overlay on one shared root filesystem.
// cgrouplayout.go says where its cgroups are, and shield_linux.go which of the kernel's
// files it sees read-only or with content of its own.
package lab

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
)

// User is the account that logs in to the hosts. It has sudo without a password.
const User = "ops"

// The files that Up writes in the lab's folder.
const (
	ClusterFile    = "cluster.yaml"
	SparesFile     = "spares.yaml"
	IdentityFile   = "id_ed25519"
	KnownHostsFile = "known_hosts"
	SSHConfigFile  = "ssh_config"
)

// stateDir holds all else that the lab keeps on disk.
const stateDir = ".slipway-lab"

// The files in stateDir.
const (
	recordFile    = "lab.json"
	aliveFile     = "supervisor.lock"
	logFile       = "supervisor.log"
	controlSocket = "control.sock"
)

// Role is what a host is meant for.
type Role string

// The roles. A spare is left out of the cluster file.
const (
	ControlPlane Role = "control-plane"
	Worker       Role = "worker"
	Spare        Role = "spare"
)

// Host is one of a lab's hosts.
type Host struct {
	Name string `json:"name"`
	Role Role   `json:"role"`
	// Address is reachable only from inside the lab.
	Address netip.Addr `json:"address"`
	// SSHPort is the port on the machine's 127.0.0.1 that leads to the host's sshd.
	SSHPort int `json:"sshPort"`
}

// Lab is a lab that Up has made.
type Lab struct {
	// Dir is absolute and free of symbolic links.
	Dir string
	record
}

// record is what Up decided. It is on disk before anything that it names
// exists, so that Down can clean up after a crash at any point.
type record struct {
	Hosts []Host `json:"hosts"`
	// APIPort is the port on the machine's 127.0.0.1 that leads to an API server.
	APIPort int          `json:"apiPort"`
	Runc    string       `json:"runc"`
	RootFS  string       `json:"rootFS"`
	Cgroups cgroupLayout `json:"cgroups"`
	// MadeDir says that the folder did not exist before Up.
	MadeDir bool `json:"madeDir"`
	// Ready says that Up finished.
	Ready bool `json:"ready"`
}

// Open reads the lab in dir, running or not.
func Open(dir string) (*Lab, error) {
	l := &Lab{}
	var data []byte
	var err error
	if l.Dir, err = resolve(dir); err == nil {
		data, err = os.ReadFile(l.state(recordFile))
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, noLabError(dir)
	}
	if err != nil {
		return nil, fmt.Errorf("open the lab in %s: %w", dir, err)
	}
	if err := json.Unmarshal(data, &l.record); err != nil {
		return nil, fmt.Errorf("read %s: %w", l.state(recordFile), err)
	}
	return l, nil
}

// noLabError is a folder without a lab.
type noLabError string

func (e noLabError) Error() string {
	return fmt.Sprintf("there is no lab in %s; start one with: slipway lab up --dir %q", string(e), string(e))
}

func (noLabError) Unwrap() error { return fs.ErrNotExist }

// Host returns the host of that name.
func (l *Lab) Host(name string) (Host, error) {
	var names []string
	for _, h := range l.Hosts {
		if h.Name == name {
			return h, nil
		}
		names = append(names, h.Name)
	}
	return Host{}, fmt.Errorf("no such host: %q; the lab has %s", name, strings.Join(names, ", "))
}

// Path returns the path of a file in the lab's folder, such as ClusterFile.
func (l *Lab) Path(name string) string { return filepath.Join(l.Dir, name) }

func (l *Lab) state(elem ...string) string {
	return filepath.Join(l.Dir, stateDir, filepath.Join(elem...))
}

func (l *Lab) hostPath(name string, elem ...string) string {
	return l.state("hosts", name, filepath.Join(elem...))
}

func resolve(dir string) (string, error) {
	abs, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(abs)
}
