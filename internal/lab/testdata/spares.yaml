- name: spare1
  address: 172.30.0.13
  role: worker
  ssh:
    host: 127.0.0.1
    port: 40003
- name: spare2
  address: 172.30.0.14
  role: worker
  ssh:
    host: 127.0.0.1
    port: 40004
