#!/bin/sh
# A throwaway CA, and a certificate from it for the addresses of the tests. The CA's key is not kept.
set -e
cd "$(dirname "$0")"
new="openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 36500"
$new -subj "/CN=rightshape test CA" -keyout ca.key -out ca.pem
$new -subj "/CN=127.0.0.1" -CA ca.pem -CAkey ca.key -keyout server.key -out server.pem \
    -addext subjectAltName=IP:127.0.0.1,IP:0.0.0.0,DNS:llm.test \
    -addext basicConstraints=CA:FALSE -addext extendedKeyUsage=serverAuth
rm ca.key
