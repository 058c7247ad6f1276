apiVersion: v2
name: migrate
version: 1.0.0
