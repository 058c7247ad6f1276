---
ansible_user: ops
ansible_become: true
loadbalancer_apiserver: {address: 192.0.2.5, port: 8383}
apiserver_loadbalancer_domain_name: lb.example.com
etcd_quota_backend_bytes: "4294967296"
etcd_extra_vars:
  ETCD_MAX_WALS: 10
ansible_become_password: !vault |
  $ANSIBLE_VAULT;1.1;AES256
  s3cr3t0123
