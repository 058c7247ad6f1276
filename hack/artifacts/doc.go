// Command artifacts gathers what the lab and the checks need into a cache
// outside the checkout. The Makefile runs it from the root of the repository.
//
//	artifacts gather VERSION...  binaries and a bundle for each version, and the workload image
//	artifacts linter             golangci-lint
//	artifacts vault              the Vault server that tests start
//	artifacts s3                 the S3 server that tests start
//	artifacts helm               the program with which tests list releases
//	artifacts tofu               OpenTofu, whose outputs tests take hosts from
//	artifacts upstream-tests     Kubernetes' end-to-end tests, their runner and their images
//	artifacts addons             metrics-server and local-path-provisioner: a chart, manifests and images
//	artifacts released           the programs of the last release
//	artifacts arm64              a cluster's programs and the workload image for an arm64 virtual machine
//
// # Sources
//
// make artifacts KUBERNETES_VERSIONS="1.33.4 1.34.3" gathers releases from 1.33 to 1.37, after make setup has
// installed the Debian packages. The Makefile says which releases each target needs.
//
// Without micromamba on PATH, the bundles have upstream's binaries and images, which come through Slipway's own
// downloader. They have the default versions, except that CoreDNS is pinned to that of hack/tools/coredns. With
// micromamba, the sources are these:
//   - Kubernetes comes from conda-forge, with kubeadm. A release that has a folder hack/tools/kubernetes-VERSION
//     is built from its Go module instead, without kubeadm, in 10 to 14 minutes on two cores. A test holds those
//     to Slipway's defaults, but for 1.34.13 and 1.37.4, whose modules not every proxy serves.
//   - etcd, containerd, runc and the CNI plugins are built, static and stripped, in the versions of
//     hack/tools/*/go.mod. A test holds those to Slipway's defaults. containerd is the exception: it is 2.3.8,
//     because 2.3.9 needs a Go module that not every proxy serves.
//   - CoreDNS is built likewise, with only the plugins in hack/tools/coredns/main.go.
//   - pause is hack/pause, a Go stand-in for upstream's C program. Its version is in catalog.go.
//
// To build another Kubernetes release, copy the nearest hack/tools/kubernetes-* folder to the new version's
// name. In its go.mod, set the module's name, the version of k8s.io/kubernetes, and one replace for each staging
// module in that release's own go.mod (1.X.Y has them at v0.X.Y). Then run go mod tidy. A new minor also needs a
// row in catalog.go.
//
// # The cache
//
// The cache is $SLIPWAY_CACHE, by default ~/.cache/slipway:
//   - binaries/vVERSION has the programs, with kubeadm if the release was downloaded.
//   - bundles/k8s-VERSION is the bundle.
//   - images/workload.tar is slipway.test/workload:1, the tests' pod, whose /workload takes serve, get URL or
//     cat FILE.
//   - images/upstream-tests.tar and images/addons.tar stand in for the published images of other people's software.
//   - addons has that software's chart and manifests.
//   - tools has the linter, upstream's suite, and the tests' Vault, S3 server, helm and tofu.
//   - released has the last release of Slipway, whose clusters and files the long tests take over.
//   - arm64 has binaries and workload.tar for that architecture.
//   - parts/NAME@DIGEST is what all of those are hard links to.
//
// A part is named after its inputs: versions, go.mod, go.sum, sources, build flags and the Go version. It gets
// that name only once it is complete, so a changed input rebuilds it, and a killed run leaves nothing that
// counts as done. The machine's own libraries are not an input, so remove parts/bundle-* to pack newer ones.
package main
