#!/bin/sh
# Write a private authority and one certificate for a Dask cluster's scheduler, workers and clients.
# Whoever holds key.pem can run code on the cluster. It needs OpenSSL 1.1.1 or newer.
set -eu
folder=${1:?usage: make-certificates.sh NEW_FOLDER}
umask 077
mkdir "$folder"
cd "$folder"
# Without the authority's key, nobody can issue another certificate for this cluster.
trap 'rm -f ca-key.pem request.pem settings.cnf' EXIT
trap 'exit 1' HUP INT TERM

cat >settings.cnf <<'END'
[req]
distinguished_name = name
[name]
[authority]
basicConstraints = critical, CA:TRUE
keyUsage = critical, keyCertSign
subjectKeyIdentifier = hash
[member]
basicConstraints = critical, CA:FALSE
subjectAltName = IP:127.0.0.1
subjectKeyIdentifier = hash
authorityKeyIdentifier = keyid
END

request() {
    openssl req -config settings.cnf -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes "$@"
}

request -x509 -days 825 -extensions authority -subj /CN=dimred-authority -keyout ca-key.pem -out ca.pem
request -subj /CN=dimred -keyout key.pem -out request.pem
openssl x509 -req -in request.pem -days 825 -CA ca.pem -CAkey ca-key.pem -set_serial 1 \
    -extfile settings.cnf -extensions member -out cert.pem
