//go:build linux

package containerd

import (
	"bytes"
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/pki"
)

// StalePods names the running pods whose token is not signed by the wanted key. If no key is named, it names those
// whose CA is not the host's.
func (c *Client) StalePods(ctx context.Context, want agentapi.PodFiles) ([]string, error) {
	client, err := c.connect()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, criTimeout)
	defer cancel()
	ready := &cri.PodSandboxFilter{State: &cri.PodSandboxStateValue{State: cri.PodSandboxState_SANDBOX_READY}}
	list, err := client.ListPodSandbox(ctx, &cri.ListPodSandboxRequest{Filter: ready})
	if err != nil {
		return nil, criError(err)
	}
	ca, err := os.ReadFile(layout.CACert)
	if err != nil {
		return nil, err
	}
	var stale []string
	for _, sandbox := range list.GetItems() {
		pod := sandbox.GetMetadata()
		if hasStaleFile(filepath.Join(layout.KubeletData, "pods", pod.GetUid(), "volumes", "kubernetes.io~projected"), want.KeyID, ca) {
			stale = append(stale, pod.GetNamespace()+"/"+pod.GetName())
		}
	}
	slices.Sort(stale)
	return stale, nil
}

// hasStaleFile looks only at the volume that Kubernetes gives every pod. Any other
// may hold tokens and CAs of the user's own.
func hasStaleFile(volumes, keyID string, ca []byte) bool {
	entries, _ := os.ReadDir(volumes) // a pod without the folder has no such volume
	return slices.ContainsFunc(entries, func(volume fs.DirEntry) bool {
		if !strings.HasPrefix(volume.Name(), "kube-api-access-") {
			return false
		}
		if keyID == "" {
			content, err := os.ReadFile(filepath.Join(volumes, volume.Name(), "ca.crt"))
			return err == nil && !bytes.Equal(content, ca)
		}
		token, err := os.ReadFile(filepath.Join(volumes, volume.Name(), "token"))
		return err == nil && pki.TokenKeyID(token) != keyID
	})
}
