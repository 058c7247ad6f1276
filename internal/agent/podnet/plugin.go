package podnet

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/containernetworking/cni/pkg/skel"
	"github.com/containernetworking/cni/pkg/types"
	current "github.com/containernetworking/cni/pkg/types/100"
	"github.com/containernetworking/cni/pkg/version"

	"github.com/slipway-k8s/slipway/internal/agent/hostfs"
	"github.com/slipway-k8s/slipway/internal/agent/netpolicy"
	"github.com/slipway-k8s/slipway/internal/lib/wait"
)

// daemonPatience lets a pod's start outlast a restart of the daemon.
const daemonPatience = 30 * time.Second

// Plugin is the CNI plugin that keeps a pod from starting until its policies are in force.
// It comes after the bridge plugin, and adds nothing to the pod's network. It exits on failure.
func Plugin() {
	skel.PluginMainFuncs(skel.CNIFuncs{
		Add:   attach,
		Del:   func(args *skel.CmdArgs) error { return removeAttachments(args.ContainerID) },
		Check: func(*skel.CmdArgs) error { return nil },
	}, version.PluginSupports(cniVersion), "Slipway's NetworkPolicy plugin")
}

// podArgs is how a runtime names the pod.
//
//nolint:revive // the library fills in the fields by these names
type podArgs struct {
	types.CommonArgs
	K8S_POD_NAMESPACE, K8S_POD_NAME, K8S_POD_UID types.UnmarshallableString
}

func attach(args *skel.CmdArgs) error {
	var config struct {
		Previous *current.Result `json:"prevResult"`
	}
	var named podArgs
	if err := errors.Join(json.Unmarshal(args.StdinData, &config), types.LoadArgs(args.Args, &named)); err != nil {
		return err
	}
	if config.Previous == nil {
		return errors.New("this plugin must follow the one that gives the pod its addresses")
	}
	pod := netpolicy.Attachment{
		Namespace: string(named.K8S_POD_NAMESPACE), Name: string(named.K8S_POD_NAME), UID: string(named.K8S_POD_UID),
	}
	for _, link := range config.Previous.Interfaces {
		if link.Sandbox == "" && link.Name != bridgeName {
			pod.Port = link.Name
		}
	}
	for _, ip := range config.Previous.IPs {
		pod.Address = addrOf(ip.Address.IP)
		if err := (attachment{pod, args.ContainerID}).save(); err != nil {
			return err
		}
	}
	err := wait.For(context.Background(), admitInterval, daemonPatience, func(string) {}, func(ctx context.Context) (string, error) {
		err := askDaemon(ctx, admitCall, pod, new(struct{}))
		if errors.Is(err, errNoDaemon) {
			return err.Error(), nil
		}
		return "", err
	})
	if err != nil {
		return fmt.Errorf("the pod cannot start until NetworkPolicy is in force for it: %w", err)
	}
	return config.Previous.Print()
}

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
