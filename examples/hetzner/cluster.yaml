# NOT RUN: this example has never been tried against a cloud. Its machines cost money.
#
#   export HCLOUD_TOKEN=...
#   tofu init && tofu apply -var 'admin_range=YOUR_ADDRESS/32'
#   slipway apply
apiVersion: slipway/v1
kind: Cluster
name: cloud
kubernetes: v1.34.3
ssh: {user: root, identityFile: ~/.ssh/id_ed25519}
nodesFrom: {tofu: .}
