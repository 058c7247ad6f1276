package main

import (
	"context"

	"github.com/slipway-k8s/slipway/internal/release"
)

const (
	upstreamTestsModule = "hack/tools/upstream-tests"
	// agnhostImage has the name under which the suite of that module asks for it.
	agnhostImage = release.ImageRepository + "/e2e-test-images/agnhost:2.56"
	// unoptimised cuts the time that the suite takes to compile. It mostly waits when it runs.
	unoptimised = "k8s.io/...=-N -l -dwarf=false"
)

// gatherUpstreamTests builds Kubernetes' end-to-end tests, the runner that spreads them
// over several processes, and the image that their pods run.
func gatherUpstreamTests(ctx context.Context, c *cache) error {
	tool := func(name, pkg string) goTool {
		return goTool{name: name, dir: upstreamTestsModule, packages: map[string]string{name: pkg}, gcflags: unoptimised}
	}
	suite := tool("e2e.test", "k8s.io/kubernetes/test/e2e")
	suite.tests = true
	programs, err := toolParts([]goTool{suite, tool("ginkgo", "github.com/onsi/ginkgo/v2/ginkgo")})
	if err != nil {
		return err
	}
	for _, program := range programs {
		if err := c.install(ctx, program, "tools"); err != nil {
			return err
		}
	}
	packer, err := sourceDigest("internal/bundle")
	if err != nil {
		return err
	}
	image, err := imagePart(tool("agnhost", "k8s.io/kubernetes/test/images/agnhost"), agnhostImage, packer)
	if err != nil {
		return err
	}
	return c.install(ctx, image, "images")
}
