node_labels: {accelerator: a100}
