// Package adoption takes a cluster over from kubeadm, and hands it back.
//
// An adoption only claims hosts. The agent reports what a kubeadm host would look like with an inventory, so the plan
// can see past the claim. Its processes are marked as inherited, which is a reason to restart them. A release renders
// hosts without a balancer, and then removes their inventories.
//
// An adoption first claims each host, which stops nothing. The API servers' certificates then gain the loopback names
// in place, and each host gets its balancer. Each kubelet is replaced, and gets a serving certificate from the CA.
// Slipway's unit and an empty 10-kubeadm.conf in /etc/systemd/system take the place of the packaged ones. Each
// control-plane host's four pods are then replaced in one restart, and only from then on are the kubelets' certificates
// verified. Encryption keys of aescbc, aesgcm or secretbox move to Slipway's file as they are. A later rotation gives
// Secrets a secretbox key, and other encrypted resources keep theirs.
//
// A release restarts each kubelet and the pod network with the endpoint in place of the balancer, and points admin.conf
// at it. The kubelets' serving certificates last long because kubeadm renews none.
package adoption
