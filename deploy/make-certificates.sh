#!/bin/sh
# Write a private authority and one certificate for a Dask cluster's scheduler, workers and clients.
# Whoever holds key.pem can run code on the cluster.
set -eu
folder=${1:?usage: make-certificates.sh NEW_FOLDER}
umask 077
mkdir "$folder"
cd "$folder"

certificate() {
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 825 "$@"
}

certificate -subj /CN=dimred-authority -keyout ca-key.pem -out ca.pem \
    -addext keyUsage=critical,keyCertSign
certificate -subj /CN=dimred -keyout key.pem -out cert.pem -CA ca.pem -CAkey ca-key.pem \
    -addext basicConstraints=critical,CA:FALSE -addext subjectAltName=IP:127.0.0.1
# Without the authority's key, nobody can issue another certificate for this cluster.
rm ca-key.pem
