api: {virtualIP: 192.0.2.10}
network: {nodeCIDRMaskSizeIPv4: 26, kubeProxy: iptables}
dns: {upstreams: [192.0.2.53, "[2001:db8::53]:5353"], stubZones: [{name: corp.example.com, servers: [198.51.100.53]}]}
paths: {etcd: /data/etcd, containerd: /data/images, kubelet: /data/kubelet}
runtime:
  registries:
    - {name: docker.io, mirrors: ["https://z.example.com", "http://a.example.com:5000/hub"], username: robot, password: {env: HUB}}
  patches: ["[metrics]\naddress = '127.0.0.1:1338'"]
services:
  - {name: plain, folders: [/srv/x], waitFor: [/dev/x], command: [run, "50% \"$HOME\"\n"], afterStop: tidy up, health: {command: check}}
  - name: boxed
    nodes: [control-plane]
    run: once
    image: agent:2
    folders: [/srv/y]
    env: {TOKEN: {env: TOKEN}}
    mounts: [{name: y, hostPath: /srv/y, propagation: Bidirectional, selinuxLabel: shared}]
    tmpfs: [/scratch]
    hostPID: true
staticPods: [{name: cache, manifest: {spec: {containers: [{name: a, image: "a:1"}, {name: b, image: "b:1"}]}}}]
files: [{name: motd, path: /etc/motd, content: "hello\n", nodes: [w1]}]
nodes:
  - {name: cp1, role: control-plane, address: [192.0.2.11, "2001:db8::11"], components: {kubelet: {image: "example.com/kubelet:v1.34.3"}}}
  - {name: w1, role: worker, address: [198.51.100.21, "2001:db8:1::21"], runtime: {endpoint: /run/crio/crio.sock, waitFor: [/etc/crio/crio.conf]}}
