# NOT RUN: this example has never been tried against a cloud. See cluster.yaml beside it.

terraform {
  required_providers {
    hcloud = { source = "hetznercloud/hcloud", version = "~> 1.48" }
  }
}

variable "admin_range" {
  description = "The addresses that may reach SSH and the API."
  type        = string
}

locals {
  hosts = {
    cp1 = { address = "10.0.1.11", role = "control-plane", zone = "fsn1" }
    cp2 = { address = "10.0.1.12", role = "control-plane", zone = "nbg1" }
    cp3 = { address = "10.0.1.13", role = "control-plane", zone = "hel1" }
    w1  = { address = "10.0.1.21", role = "worker", zone = "fsn1" }
  }
}

resource "hcloud_ssh_key" "admin" {
  name       = "slipway"
  public_key = file(pathexpand("~/.ssh/id_ed25519.pub"))
}

resource "hcloud_network" "cluster" {
  name     = "slipway"
  ip_range = "10.0.0.0/16"
}

resource "hcloud_network_subnet" "hosts" {
  network_id   = hcloud_network.cluster.id
  type         = "cloud"
  network_zone = "eu-central"
  ip_range     = "10.0.1.0/24"
}

resource "hcloud_firewall" "public" {
  name = "slipway"
  dynamic "rule" {
    for_each = ["22", "6443"]
    content {
      direction  = "in"
      protocol   = "tcp"
      port       = rule.value
      source_ips = [var.admin_range]
    }
  }
}

resource "hcloud_server" "host" {
  for_each     = local.hosts
  name         = each.key
  location     = each.value.zone
  server_type  = "cx23"
  image        = "debian-12"
  ssh_keys     = [hcloud_ssh_key.admin.id]
  firewall_ids = [hcloud_firewall.public.id]
  network {
    network_id = hcloud_network_subnet.hosts.network_id
    ip         = each.value.address
  }
}

output "slipway_nodes" {
  value = {
    for name, host in local.hosts : name => merge(host, { ssh = { host = hcloud_server.host[name].ipv4_address } })
  }
}
