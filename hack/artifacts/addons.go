package main

import (
	"context"
	"os"
	"path/filepath"

	"github.com/slipway-k8s/slipway/internal/model/release"
)

const (
	metricsServerModule = "sigs.k8s.io/metrics-server"
	localPathModule     = "github.com/rancher/local-path-provisioner"
)

// gatherAddons provides two published add-ons as their modules have them: metrics-server's
// chart and local-path-provisioner's manifests, with the images that those name.
func gatherAddons(ctx context.Context, c *cache) error {
	programs, err := upstreamTool("addon-programs", metricsServerModule+"/cmd/metrics-server", localPathModule).part()
	if err != nil {
		return err
	}
	if err := c.installImages(ctx, "addons.tar", []part{programs}, addonStandIns); err != nil {
		return err
	}
	const chart, manifests = "metrics-server.tgz", "local-path-storage.yaml"
	return c.install(ctx, part{
		name: "addon-files", inputs: programs.inputs, files: []string{chart, manifests},
		make: func(ctx context.Context, dir, _ string) error {
			metricsServer, err := moduleFolder(ctx, metricsServerModule)
			if err != nil {
				return err
			}
			pack := []string{"tar", "--create", "--gzip", "--file", filepath.Join(dir, chart), "metrics-server"}
			if err := (command{dir: filepath.Join(metricsServer, "charts"), args: pack}).run(ctx); err != nil {
				return err
			}
			localPath, err := moduleFolder(ctx, localPathModule)
			if err != nil {
				return err
			}
			content, err := os.ReadFile(filepath.Join(localPath, "deploy", manifests))
			if err != nil {
				return err
			}
			return os.WriteFile(filepath.Join(dir, manifests), content, 0o644)
		},
	}, "addons")
}

func addonStandIns(ctx context.Context, s imageSources) ([]standIn, error) {
	busybox, err := s.busybox(ctx)
	return []standIn{
		{
			ref: release.ImageRepository + "/metrics-server/metrics-server:v0.8.0", entrypoint: []string{"/metrics-server"},
			layers: []layer{contents{"/metrics-server": s.program("metrics-server")}.layer()},
		},
		{
			ref:    "rancher/local-path-provisioner:v0.0.37",
			layers: []layer{busybox, contents{"/usr/bin/local-path-provisioner": s.program("local-path-provisioner")}.layer()},
		},
		{ref: "library/busybox:latest", layers: []layer{busybox}, cmd: []string{"sh"}},
	}, err
}
