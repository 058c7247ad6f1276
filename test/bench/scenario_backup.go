//go:build bench

package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strconv"

	"filippo.io/age"

	"github.com/slipway-k8s/slipway/internal/client/backup"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
)

const largeDatabase = 2 << 30

// measureBackup backs up a database of seven times the memory limit. The agent
// and backup verify are the built programs. This process stands in for slipway
// backup, which would want a whole cluster, and runs its code from the host on.
func measureBackup(ctx context.Context, r *rig) ([]figure, error) {
	dir, err := os.MkdirTemp(r.work, "backup-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	host := &etcdHost{dir: dir}
	defer host.close()
	if err := host.start(ctx, filepath.Join(r.cache, "binaries", etcdOf, "etcd")); err != nil {
		return nil, err
	}
	log.Printf("backup: filling etcd with %d MiB of Secrets", largeDatabase>>20)
	if err := host.fill(ctx, largeDatabase); err != nil {
		return nil, err
	}
	identity, err := age.GenerateX25519Identity()
	if err != nil {
		return nil, err
	}
	key, archive := filepath.Join(dir, "key.txt"), filepath.Join(dir, "backup.age")
	if err := errors.Join(os.WriteFile(key, []byte(identity.String()), 0o600), forgetOwnPeak()); err != nil {
		return nil, err
	}
	captured, err := saveBackup(ctx, host.client, archive, identity.Recipient())
	if err != nil {
		return nil, err
	}
	own, ownErr := peakMiBOf(os.Getpid())
	agent, agentErr := peakMiBOf(host.agent.Process.Pid)
	if err := errors.Join(ownErr, agentErr, forgetOwnPeak()); err != nil {
		return nil, err
	}
	verified, err := r.slipway(ctx, "backup", "verify", archive, "--identity", key)
	if err != nil {
		return nil, err
	}
	row := func(what string, peak float64) figure {
		title := fmt.Sprintf("Peak memory of %s, with %d Secrets in %d MiB", what, captured.Snapshot.Secrets, captured.Snapshot.Size>>20)
		return figure{title: title, unit: mebibytes, slipway: samples{peak}, target: cliMemoryLimit}
	}
	return []figure{row("the helper in a backup", agent), row("the CLI's part of a backup", own), row("`backup verify`", verified.peakMiB)}, nil
}

func saveBackup(ctx context.Context, agent *agentapi.Client, path string, recipient age.Recipient) (agentapi.Captured, error) {
	place, err := backup.ParsePlace(path)
	if err != nil {
		return agentapi.Captured{}, err
	}
	c, database, err := agentapi.Capture.Download(ctx, agent, "", agentapi.Extras{})
	if err != nil {
		return c, err
	}
	defer database.Close()
	_, err = backup.Save(ctx, place, []age.Recipient{recipient}, backup.Content{
		Manifest: backup.Manifest{Taken: c.Taken, Identity: c.Identity, Snapshot: c.Snapshot}, Keys: c.Keys, Database: database,
	})
	return c, err
}

func peakMiBOf(pid int) (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, err
	}
	kib, err := strconv.ParseFloat(procNumber(string(status), "VmHWM"), 64)
	return kib / 1024, err
}
