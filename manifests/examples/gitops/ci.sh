#!/bin/sh
set -e
podsmith check --findings github values.yaml
podsmith mutate --findings github --strict --pods --config values.yaml -f apps
