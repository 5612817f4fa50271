#!/usr/bin/env bash
# Fills the current directory with certificates, keys and stores, made by OpenSSL 3 or 4 and keytool.
set -euo pipefail

password=st0re-s3cret
key_password=k3y-s3cret
curve=(-newkey ec -pkeyopt ec_paramgen_curve:P-256)

authority() {
  openssl req -x509 "${curve[@]}" -noenc -keyout "$1.key" -out "$1.crt" -subj "/CN=$1" -days 2 "${@:2}"
}

# sign NAME ISSUER EXTENSIONS [X509_ARG...]
sign() {
  openssl x509 -req -in "$1.csr" -CA "$2.crt" -CAkey "$2.key" -out "$1.crt" -days 2 \
    -extfile <(echo "$3") "${@:4}"
}

# issue NAME COMMON_NAME ISSUER EXTENSIONS [X509_ARG...]: NAME.pem holds both the key and the certificate.
issue() {
  openssl req -new "${curve[@]}" -noenc -keyout "$1.key" -out "$1.csr" -subj "/CN=$2"
  sign "$1" "${@:3}"
  cat "$1.key" "$1.crt" >"$1.pem"
}

req_takes() { openssl req -help 2>&1 | grep -e "$1" >/dev/null; }

# OpenSSL 4 refuses an end before the start, and only 3.4 and later take dates.
if req_takes -not_after; then past=(-not_before 20200101000000Z -not_after 20200102000000Z); else past=(-days -1); fi

# OpenSSL 3.2 and later write version 3 unless they are asked not to, which only `req` can be.
if req_takes -x509v1; then version_1=-x509v1; else version_1=-x509; fi

# issue_version_1 NAME COMMON_NAME ISSUER [REQ_ARG...]: makes NAME.key unless it is there.
issue_version_1() {
  local issuer=(-CA "$3.crt" -CAkey "$3.key")
  [ "$3" != "$1" ] || issuer=(-new)
  [ -f "$1.key" ] || openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256 -out "$1.key"
  openssl req "$version_1" -config /dev/null -key "$1.key" -subj "/CN=$2" "${issuer[@]}" -out "$1.crt" "${@:4}"
  cat "$1.key" "$1.crt" >"$1.pem"
}

# keytool's own keys differ from OpenSSL's: an EC key lacks its public point.
# java_identity ALIAS ISSUER KEYTOOL_ARG...
java_identity() {
  keytool -genkeypair -alias "$1" -dname CN=reader -keyalg EC -groupname secp256r1 "${@:3}"
  keytool -certreq -alias "$1" -file "$1.csr" "${@:3}"
  sign "$1" "$2" extendedKeyUsage=clientAuth
  cat "$1.crt" "$2.crt" | keytool -importcert -noprompt -alias "$1" "${@:3}"
}

keytool() { LC_ALL=C.UTF-8 command keytool -J-XX:TieredStopAtLevel=1 -J-XX:+UseSerialGC "$@"; }

pkcs12() { openssl pkcs12 -export -passout "pass:$password" "$@"; }

authority ca
authority other-ca
issue intermediate intermediate ca basicConstraints=critical,CA:TRUE

# Brokers.
loopback=subjectAltName=IP:127.0.0.1,DNS:localhost
issue broker broker ca "$loopback"
issue elsewhere broker ca subjectAltName=DNS:kafka.test,IP:::1
issue nameless 127.0.0.1 ca basicConstraints=CA:FALSE
issue expired broker ca "$loopback" "${past[@]}"
issue sha1 broker ca "$loopback" -sha1
authority self-signed -addext "$loopback"
cat self-signed.key self-signed.crt >self-signed.pem

# Clients.
openssl req -new -newkey rsa:2048 -noenc -keyout reader.key -out reader.csr -subj /CN=reader
sign reader ca extendedKeyUsage=clientAuth
cat reader.key reader.crt >reader.pem
issue stranger reader other-ca extendedKeyUsage=clientAuth
issue indirect reader intermediate extendedKeyUsage=clientAuth
cat ca.crt intermediate.crt indirect.pem >indirect-backward.pem

# X.509 version 1.
cp reader.key version-1.key
issue_version_1 version-1 reader ca
cp reader.key old.key
issue_version_1 old localhost ca
issue_version_1 old-ca old-ca old-ca
issue_version_1 old-under-old-ca localhost old-ca
issue_version_1 old-self-signed localhost old-self-signed
issue_version_1 old-wildcard '*.kafka.test' ca
issue_version_1 old-numeric 127.0.0.1 ca
if req_takes -not_after; then
  issue_version_1 old-expired localhost ca "${past[@]}"
else
  issue_version_1 old-expired localhost old-expired
  openssl x509 -in old-expired.crt -CA ca.crt -CAkey ca.key "${past[@]}" -out old-expired.crt
fi
issue_version_1 old-sha1 localhost ca -sha1
authority impostor -subj /CN=ca
authority fenced-ca -addext 'nameConstraints=permitted;DNS:kafka.test'
is_ca=basicConstraints=critical,CA:TRUE
issue expired-ca expired-ca ca "$is_ca" "${past[@]}"
issue last-ca last-ca ca "$is_ca,pathlen:0"
issue too-deep-ca too-deep-ca last-ca "$is_ca"
issue client-ca client-ca ca "$is_ca"$'\nextendedKeyUsage=clientAuth'
issue unsigning-ca unsigning-ca ca "$is_ca"$'\nkeyUsage=digitalSignature'
issue narrow-ca narrow-ca ca "$is_ca"$'\nnameConstraints=permitted;DNS:kafka.test'
issue odd-ca odd-ca ca "$is_ca"$'\n1.2.3.4=critical,ASN1:NULL'
issue false-intermediate intermediate impostor "$is_ca"
for issuer in intermediate false-intermediate impostor version-1 nameless \
  {fenced,expired,last,too-deep,client,unsigning,narrow,odd}-ca; do
  issue_version_1 "old-under-$issuer" localhost "$issuer"
done
issue new-under-version-1 broker version-1 "$loopback"

openssl rsa -in reader.key -traditional -out pkcs1.key
openssl ec -in indirect.key -out sec1.key
openssl pkcs8 -topk8 -in reader.key -nocrypt -outform DER -out key.der
openssl pkcs8 -topk8 -in reader.key -passout "pass:$key_password" -v2 aes256 -out pbes2.key
openssl pkcs8 -topk8 -in reader.key -passout "pass:$key_password" -v2 des3 -v2prf hmacWithSHA1 -out pbes2-3des.key
openssl pkcs8 -topk8 -in reader.key -passout "pass:$key_password" -v1 PBE-SHA1-3DES -out pbe-3des.key
openssl rsa -in reader.key -passout "pass:$key_password" -traditional -aes128 -out traditional.key
openssl x509 -in ca.crt -outform DER -out ca.der
mkdir authorities
cp ca.crt other-ca.crt authorities

pkcs12 -in reader.pem -certfile ca.crt -out openssl.p12
pkcs12 -in reader.pem -certfile ca.crt -legacy -out legacy.p12
pkcs12 -in ca.crt -nokeys -out trust-openssl.p12

java_identity pkcs12 ca -keystore pkcs12.jks -storetype PKCS12 -storepass "$password" &
jobs=$!
jks=(-keystore two-keys.jks -storetype JKS -storepass "$password" -keypass "$key_password")
java_identity first other-ca "${jks[@]}"
java_identity second ca "${jks[@]}"
wait "$jobs"
keytool -importcert -noprompt -file ca.crt -keystore trust.jks -storetype JKS -storepass "pässwörd"
keytool -importcert -noprompt -file ca.crt -keystore trust-pkcs12.jks -storetype PKCS12 -storepass "$password"
keytool -importkeystore -srckeystore openssl.p12 -srcstorepass "$password" \
  -destkeystore reader.jks -deststoretype JKS -deststorepass "$password"
