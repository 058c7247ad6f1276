// Package resolve finds the binaries, images and charts that a cluster file needs: in
// its bundles, or else at upstream's sites, through the cache.
//
// What the hosts have on record is never looked up again, and outranks an artifact with the same content that
// is packed differently.
//
// # Upstream's sites
//
// GH(x) is https://github.com/x/releases/download/vV/, where V is the version and A the architecture.
//
//   - kubelet and kubectl are https://dl.k8s.io/release/vV/bin/linux/A/NAME, checked against NAME.sha256.
//   - containerd is containerd-static-V-linux-A.tar.gz in GH(containerd/containerd), checked against its
//     .sha256sum.
//   - runc is runc.A in GH(opencontainers/runc), checked against runc.sha256sum.
//   - The CNI plugins are cni-plugins-linux-A-vV.tgz in GH(containernetworking/plugins), checked against its
//     .sha256.
//   - Images are checked against the digest of each manifest and layer. CoreDNS and pause have kubeadm's
//     versions.
//   - An etcd that the registry lacks is made into an image from etcd-vV-linux-A.tar.gz in GH(etcd-io/etcd),
//     checked against SHA256SUMS.
//   - Charts are checked against the digest in index.yaml, if it has one, or in the manifest.
//
// Only the programs that are asked for are taken from an archive, so no name in it decides where anything is
// written. Planning downloads binaries and images' manifests, and any program whose settings an upgrade checks.
// Layers are downloaded only when an apply finds that some host lacks them.
//
// # The lock file
//
//	{"format": 1, "digests": {"binary runc 1.4.5 for amd64": "9f86d081...", "image pause 3.10.1 for amd64": "60303ae2..."}}
//
// A digest is the SHA-256 of the program, of the chart's archive, or of the image's config, which covers its
// layers. A mismatch is refused whether it comes from a site, the cache, a bundle or the hosts' records.
//
// # Bundles
//
// Creating a bundle takes what the listed ones have, skips those that do not exist yet, and downloads the rest.
// An image that is built for only some of the architectures gives a warning. Pushing joins an image's
// architectures in an index, and skips blobs that the registry has.
package resolve
