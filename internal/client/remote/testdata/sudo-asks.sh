#!/bin/sh
echo "sudo: Ein Passwort ist notwendig" >&2
exit 1
