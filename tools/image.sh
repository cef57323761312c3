#!/usr/bin/env bash
# usage: image.sh manylinux|foreign|alpine PYTHON
# Makes local stand-ins for official Docker images, so that tests need no registry and their containers no network.
# The Pythons come from $ORTLET_PYTHONS. An image that exists is kept: `docker rmi` has it made again.
set -euo pipefail
# shellcheck source=tools/debian.sh
source "$(dirname "$0")/debian.sh"
name=ortlet-test-$1 python=$2 root=$scratch/root
docker image inspect "$name" >/dev/null 2>&1 && exit

import_image() {
  tar --create --owner=0 --group=0 --directory "$root" . | docker import "$@" - "$name" >/dev/null
}

# What cibuildwheel expects of an image: Pythons in /opt/python, with pip and build, and auditwheel and a compiler.
manylinux() {
  use_debian amd64
  unpack_packages "$root" base-files bash coreutils dash debianutils findutils gcc libc6-dev python3-dev python3-venv tar
  ln --symbolic which.debianutils "$root/usr/bin/which"
  echo root:x:0:0::/root:/bin/bash >"$root/etc/passwd"
  mkdir -p "$root/opt/python"
  cp --archive "$ORTLET_PYTHONS/3.14" "$root/opt/3.14"
  local pins
  pins=$("$python" -c 'from cibuildwheel.util.resources import PATH; print(PATH)')
  for version in 3.11 3.14; do
    "$python" -m pip download --quiet --dest "$root/wheels" --python-version $version --only-binary :all: \
      --constraint "$pins/constraints-python${version/./}.txt" auditwheel build cython numpy patchelf setuptools virtualenv
  done
  name=$name-base import_image
  docker build --quiet --network=none --tag "$name" - >/dev/null <<END
FROM $name-base
ENV PATH=/usr/local/bin:/usr/bin:/bin PIP_NO_INDEX=1 PIP_FIND_LINKS=/wheels
RUN python3 -m venv /opt/python/cp311-cp311 && /opt/python/cp311-cp311/bin/pip install auditwheel build patchelf
RUN /opt/3.14/bin/python -m venv /opt/python/cp314-cp314 && ln -s cp311-cp311 /opt/python/cp39-cp39
RUN mkdir -p /usr/local/bin && ln -s /opt/python/cp311-cp311/bin/auditwheel /opt/python/cp311-cp311/bin/patchelf /usr/local/bin
END
}

# An empty one for Arm, which fails to start as the official one does without binfmt. `docker import` cannot label it.
foreign() {
  mkdir "$root" && cd "$root"
  head --bytes=1024 /dev/zero >layer.tar
  printf '{"os": "linux", "architecture": "arm64", "config": {}, "rootfs": {"type": "layers", "diff_ids": ["sha256:%s"]}}' \
    "$(sha256sum layer.tar | cut --characters=-64)" >config.json
  printf '[{"Config": "config.json", "RepoTags": ["%s:latest"], "Layers": ["layer.tar"]}]' "$name" >manifest.json
  tar --create ./* | docker load --quiet
}

# Like python:3-alpine, it has musl, BusyBox, and a CPython with pip.
alpine() {
  use_debian amd64
  unpack_packages "$root" busybox-static
  cp --archive "$ORTLET_PYTHONS"/musl-x86_64/{lib,usr} "$root"
  mkdir -p "$root/tmp"
  ln --symbolic busybox "$root/bin/sh"
  ln --symbolic python3 "$root/usr/bin/python"
  "$python" -m pip install --quiet --no-compile --target "$(echo "$root"/usr/lib/python3.*)/site-packages" pip
  printf '#!/bin/sh\nexec python -m pip "$@"\n' | install /dev/stdin "$root/usr/bin/pip"
  import_image --change 'ENV PATH=/usr/bin:/bin'
}

"$1"
