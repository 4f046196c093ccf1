package issuer_test

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"math/big"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/golang-jwt/jwt/v5"
	"golang.org/x/text/encoding/unicode"

	"github.com/refkeeper/refkeeper/internal/auth/issuer"
)

func jwk(t *testing.T, key any, use string) string {
	data, err := json.MarshalIndent(jose.JSONWebKey{Key: key, Use: use}, "", " ")
	check(t, err)
	return string(data)
}

func set(keys ...string) string { return `{"keys":[` + strings.Join(keys, ",") + "]}" }

func TestKeysAsUsersSaveThem(t *testing.T) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	other, _, err := ed25519.GenerateKey(nil)
	check(t, err)
	der, err := x509.MarshalPKIXPublicKey(key.Public())
	check(t, err)
	public := jwk(t, key.Public(), "sig")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(set(public))
	check(t, err)
	text, err := jwt.NewWithClaims(jwt.SigningMethodES256, jwt.MapClaims{"exp": time.Now().Add(time.Hour).Unix()}).SignedString(key)
	check(t, err)
	token, err := issuer.Parse(text)
	check(t, err)

	for _, file := range []string{
		set(jwk(t, other, ""), public), public, utf16, "\ufeff" + strings.ReplaceAll(set(public), "\n", "\r\n"),
		string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der})),
	} {
		if keys, err := issuer.ParseKeys([]byte(file)); err != nil || !keys.Signed(token) || keys.IDs()[0] == "" {
			t.Errorf("%q does not verify the token: %v", file, err)
		}
	}

	short := &rsa.PublicKey{N: new(big.Int).Lsh(big.NewInt(1), 1023), E: 65537}
	for file, want := range map[string]string{
		set(public, jwk(t, key, "")):                                     "private or symmetric",
		set(public, jwk(t, key, "enc")):                                  "private or symmetric",
		jwk(t, []byte("a shared secret"), ""):                            "private or symmetric",
		set(`{"kty":"RSA"}`, `{"kty":"EC","d":"AQAB"}`):                  "private or symmetric",
		string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY"})):   "private or symmetric",
		set(jwk(t, short, "")):                                           "it has 1024",
		set(jwk(t, key.Public(), "enc")):                                 "but has 0",
		set(public, `{"kty":"EC"}`):                                      "key 2 ",
		`{"issuer":"https://login.test","jwks_uri":"https://keys.test"}`: "neither a JWKS",
		"": "neither a JWKS",
	} {
		if _, err := issuer.ParseKeys([]byte(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", file, err, want)
		}
	}
}

func TestValuesOfClaims(t *testing.T) {
	var claims issuer.Claims
	check(t, json.Unmarshal([]byte(`{"id":12345678901234567890,"ok":true,"groups":["a",{},"b"],"none":null,"kubernetes.io":{"pod":{"name":"p"}}}`), &claims))
	for name, want := range map[string]string{
		"id": "[12345678901234567890] true", "ok": "[true] true", "groups": "[a b] true", "none": "[] true",
		"kubernetes.io.pod.name": "[p] true", "kubernetes.io": "[] true", "kubernetes.io.node": "[] false", "ID": "[] false",
	} {
		if got := fmt.Sprint(claims.Values(name)); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}
