package issuer

import (
	"crypto"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-jose/go-jose/v4"

	"github.com/refkeeper/refkeeper/internal/base/charset"
	"github.com/refkeeper/refkeeper/internal/base/fault"
)

const (
	maxUploadedKeys = 16
	minRSABits      = 2048
	maxRSABits      = 8192
)

var (
	errSecretKey = fault.New(fault.BadRequest, "the key set has a private or symmetric key: give only public keys")
	errNotKeys   = fault.New(fault.BadRequest, `the key set is neither a JWKS, such as {"keys":[{"kty":"EC",...}]}, nor a public key in PEM`)
	errNotToSign = errors.New("it is not for signatures")
)

// Keys are public keys that verify signatures. In JSON they are a JSON Web Key Set (JWKS).
type Keys struct {
	Keys []jose.JSONWebKey `json:"keys"`
}

// ParseKeys reads keys as a user saved them: a JWKS, a single JWK, or public keys in PEM. It fails if any key is
// secret. It leaves out keys for encryption.
func ParseKeys(file []byte) (Keys, error) {
	text, _ := charset.ToUTF8(string(file))
	members, err := splitKeys(strings.TrimPrefix(text, "\ufeff"))
	if err != nil {
		return Keys{}, err
	}
	if slices.ContainsFunc(members, hasSecret) {
		return Keys{}, errSecretKey
	}
	var set Keys
	for i, member := range members {
		key, err := parseKey(member)
		switch {
		case errors.Is(err, errNotToSign):
		case err != nil:
			return Keys{}, fault.Errorf(fault.BadRequest, "key %d of the key set cannot be used: %w", i+1, err)
		default:
			set.Keys = append(set.Keys, key)
		}
	}
	if len(set.Keys) == 0 || len(set.Keys) > maxUploadedKeys {
		return Keys{}, fault.Errorf(fault.BadRequest, "the key set must have 1 to %d keys for signatures, but has %d", maxUploadedKeys, len(set.Keys))
	}
	return set, nil
}

// splitKeys returns each key of a file as a JWK.
func splitKeys(text string) ([]json.RawMessage, error) {
	if strings.Contains(text, "PRIVATE KEY") {
		return nil, errSecretKey
	}
	var object struct {
		Keys []json.RawMessage `json:"keys"`
		Type string            `json:"kty"`
	}
	switch {
	case json.Unmarshal([]byte(text), &object) != nil:
		return splitPEM([]byte(text))
	case object.Type != "":
		return []json.RawMessage{json.RawMessage(text)}, nil
	case object.Keys == nil:
		return nil, errNotKeys
	}
	return object.Keys, nil
}

func splitPEM(text []byte) (members []json.RawMessage, err error) {
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		public, err := x509.ParsePKIXPublicKey(block.Bytes)
		if err != nil {
			return nil, errNotKeys
		}
		member, err := json.Marshal(jose.JSONWebKey{Key: public})
		if err != nil {
			return nil, errNotKeys
		}
		members = append(members, member)
	}
	if len(members) == 0 {
		return nil, errNotKeys
	}
	return members, nil
}

// hasSecret looks at the members of a JWK itself, so that it also finds the secret of a key that is malformed.
func hasSecret(member json.RawMessage) bool {
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(member, &fields) // parseKey refuses what is not an object.
	return slices.ContainsFunc([]string{"d", "p", "q", "dp", "dq", "qi", "k", "priv"}, func(name string) bool { return fields[name] != nil })
}

func parseKey(member json.RawMessage) (jose.JSONWebKey, error) {
	var key jose.JSONWebKey
	if err := key.UnmarshalJSON(member); err != nil {
		return key, errors.New(strings.TrimPrefix(err.Error(), "go-jose/go-jose: "))
	}
	public, isRSA := key.Key.(*rsa.PublicKey)
	switch {
	case key.Use != "" && key.Use != "sig":
		return key, errNotToSign
	case !key.IsPublic() || !key.Valid():
		return key, errors.New("it is not a valid public key")
	case key.Algorithm != "" && !slices.Contains(algorithms, jose.SignatureAlgorithm(key.Algorithm)):
		return key, fmt.Errorf("its algorithm is %.20q, and not one of %s", key.Algorithm, algorithms)
	case isRSA && (public.N.BitLen() < minRSABits || public.N.BitLen() > maxRSABits):
		return key, fmt.Errorf("an RSA key must have %d to %d bits, and it has %d", minRSABits, maxRSABits, public.N.BitLen())
	}
	return jose.JSONWebKey{Key: key.Key, KeyID: key.KeyID, Algorithm: key.Algorithm}, nil
}

// parsePublishedKeys reads an issuer's JWKS. It skips the keys that cannot be used, since an issuer may publish
// new kinds beside those that it signs with.
func parsePublishedKeys(jwks []byte) (Keys, error) {
	var published struct {
		Keys []json.RawMessage `json:"keys"`
	}
	if json.Unmarshal(jwks, &published) != nil || published.Keys == nil {
		return Keys{}, errors.New("its keys are not a JWKS")
	}
	var set Keys
	for _, member := range published.Keys {
		if key, err := parseKey(member); err == nil {
			set.Keys = append(set.Keys, key)
		}
	}
	return set, nil
}

// IDs returns the id of each key. For a key that has none, that is its thumbprint, as RFC 7638 defines it.
func (k Keys) IDs() (ids []string) {
	for _, key := range k.Keys {
		id := key.KeyID
		if id == "" {
			thumbprint, _ := key.Thumbprint(crypto.SHA256) // Every key that parseKey accepts has one.
			id = base64.RawURLEncoding.EncodeToString(thumbprint)
		}
		ids = append(ids, id)
	}
	return ids
}

// MayHaveSigned reports whether any key is a candidate for a token. It does no cryptography.
func (k Keys) MayHaveSigned(t *Token) bool { return slices.ContainsFunc(k.Keys, t.fits) }

// Signed reports whether one of the keys made a token's signature.
func (k Keys) Signed(t *Token) bool {
	return slices.ContainsFunc(k.Keys, func(key jose.JSONWebKey) bool {
		if !t.fits(key) {
			return false
		}
		_, err := t.signed.Verify(key.Key)
		return err == nil
	})
}

// fits reports whether the token's header agrees with a key's id and algorithm, as far as both have them.
func (t *Token) fits(key jose.JSONWebKey) bool {
	header := t.header()
	sameID := header.KeyID == key.KeyID || header.KeyID == "" || key.KeyID == ""
	return sameID && (key.Algorithm == "" || key.Algorithm == header.Algorithm)
}
