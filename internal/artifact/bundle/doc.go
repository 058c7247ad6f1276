// Package bundle reads and writes the file that carries binaries, images
// and charts.
//
// # The format
//
// A bundle is an uncompressed tar archive. It has format 1 if it holds one release and nothing else, as one made
// from binaries does, and otherwise format 2. Its entries are:
//   - slipway-bundle.json, the manifest, which is always first. It has format, kubernetes and artifacts.
//   - slipway-bundle.json.sha256, the manifest's checksum as sha256sum prints it.
//   - blobs/sha256/DIGEST, one for each artifact.
//
// An artifact has kind, name, version (without a v), arch (a GOARCH value), digest, blob.digest and blob.size.
// For a binary, digest is the SHA-256 of the program, size is its length, and the blob is a zstd stream with a 4
// MiB window. For an image, digest is the SHA-256 of its config, which is its ID, and there is no size. Its blob
// is an OCI layout tar, with upstream's layers or zstd ones, which ctr images import accepts.
//
// Format 2 adds these fields to the manifest:
//   - others lists more releases, each with kubernetes and artifacts. A version that is listed again has etcd's
//     intermediate versions.
//   - extras lists artifacts with a reference: other images by their full names, and those of the kind chart,
//     whose blob is the .tgz.
//   - whole says that the bundle was made from a cluster file.
//
// Opening a bundle reads only the manifest and the tar headers. That finds a truncated file, a damaged manifest
// and a newer format. Damage inside a blob is found when it is hashed: verifying hashes each item as stored,
// each program unpacked, and each image's config and layers. A bundle is read in place, so no name in it decides
// where anything is written. A new one appears whole or not at all.
//
// # Images made from binaries
//
// The source folder is flat. Links are followed, other files are ignored, and the architecture comes from the
// ELF headers. A CNI plugin that was built without a version is listed as unknown.
//
// The images have upstream's names, paths and users, so that the same pods run on the official ones:
//   - kube-apiserver:vV, kube-controller-manager:vV, kube-scheduler:vV and kube-proxy:vV run as root, and have
//     their program in /usr/local/bin. The API server has CAP_NET_BIND_SERVICE. kube-proxy also has
//     /usr/sbin/nft, and where the packing machine has them, iptables with the nftables back end, ipset and modprobe.
//   - etcd:V-0 runs as root, and has etcd and etcdctl in /usr/local/bin.
//   - coredns/coredns:vV runs /coredns as nonroot (65532), with CAP_NET_BIND_SERVICE.
//   - pause:V runs /pause as 65535.
//
// Only the last two have an entry point, and none has go-runner. Each has a base layer with /tmp, /run, and
// passwd, group, nsswitch.conf and protocols in /etc. A dynamically linked program also gets its loader and
// libraries from the packing machine's standard folders. Binaries that run on a host use the host's libraries.
//
// The layout follows upstream's Dockerfiles: build/server-image and build/pause of Kubernetes 1.33 and 1.37,
// cluster/images/etcd of 1.33, distroless-iptables in kubernetes/release, and etcd's and CoreDNS's own.
package bundle
