// Package handoff carries a token from a page of the server to "refkeeper login", through the browser.
//
// The command makes a key pair for one login, and puts the public key into the page's address. The page
// encrypts the token to that key (HPKE, RFC 9180), and the result is the answer. Only the waiting command can open
// the answer, so it may pass through an address, the browser's history and the clipboard. The server stores nothing.
package handoff

import (
	"crypto/ecdh"
	"crypto/hpke"
	"crypto/sha256"
	"encoding/base32"
	"encoding/base64"
	"encoding/json"
	"errors"
	"strings"
)

// These are the parts of the two addresses that the command and the page must agree on.
const (
	// Path is that of the page.
	Path = "/-/login"
	// KeyParameter gives the page the public key.
	KeyParameter = "key"
	// PortParameter tells the page where on Host the command listens. Without it, the page shows the answer.
	PortParameter = "port"
	// Host is the only host to which the page sends an answer.
	Host = "127.0.0.1"
	// AnswerParameter gives the command's listener the answer.
	AnswerParameter = "answer"
)

const (
	answerPrefix = "rklogin_"
	// purpose is HPKE's "info".
	purpose = "refkeeper login 1"
)

var (
	errBadKey = errors.New(`the address is incomplete: open the whole address that "refkeeper login" printed`)
	// ErrBadAnswer means that an answer cannot be opened with the key.
	ErrBadAnswer = errors.New("the answer is incomplete, or belongs to another login")
)

// Contents is what an answer holds.
type Contents struct {
	// Server is the address at which the browser reached the page. The command must compare it with the one that it
	// logs in to. Otherwise a server could redirect the browser to another server's page, and be sent that one's token.
	Server string `json:"server"`
	Token  string `json:"token"`
}

func kem() hpke.KEM { return hpke.DHKEM(ecdh.X25519()) }

// PrivateKey opens the answer of one login.
type PrivateKey struct{ key hpke.PrivateKey }

// NewKey returns a random key.
func NewKey() (PrivateKey, error) {
	key, err := kem().GenerateKey()
	return PrivateKey{key}, err
}

// Public returns the key to give to the page.
func (k PrivateKey) Public() PublicKey { return PublicKey{k.key.PublicKey()} }

// IsAnswer tells an answer from a token.
func IsAnswer(text string) bool { return strings.HasPrefix(text, answerPrefix) }

// Open returns the contents of an answer. It ignores white space.
func (k PrivateKey) Open(answer string) (contents Contents, err error) {
	encoded := strings.TrimPrefix(strings.Join(strings.Fields(answer), ""), answerPrefix)
	sealed, err := base64.RawURLEncoding.DecodeString(encoded)
	if err != nil {
		return contents, ErrBadAnswer
	}
	plain, err := hpke.Open(k.key, hpke.HKDFSHA256(), hpke.AES256GCM(), []byte(purpose), sealed)
	if err != nil || json.Unmarshal(plain, &contents) != nil {
		return Contents{}, ErrBadAnswer
	}
	return contents, nil
}

// PublicKey seals the answer of one login.
type PublicKey struct{ key hpke.PublicKey }

// ParsePublicKey reads what PublicKey.String wrote.
func ParsePublicKey(text string) (PublicKey, error) {
	raw, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil {
		return PublicKey{}, errBadKey
	}
	key, err := kem().NewPublicKey(raw)
	if err != nil {
		return PublicKey{}, errBadKey
	}
	// Some keys fail only when they are used, which would be after the token was made.
	if _, err := (PublicKey{key}).Seal(Contents{}); err != nil {
		return PublicKey{}, errBadKey
	}
	return PublicKey{key}, nil
}

func (k PublicKey) String() string { return base64.RawURLEncoding.EncodeToString(k.key.Bytes()) }

// Code returns a short digest of the key. The command and the page both show it, so that the user can tell that
// the page belongs to that command.
func (k PublicKey) Code() string {
	digest := sha256.Sum256(k.key.Bytes())
	letters := base32.StdEncoding.EncodeToString(digest[:])
	return letters[:4] + "-" + letters[4:8] + "-" + letters[8:12]
}

// Seal returns the answer that has the contents.
func (k PublicKey) Seal(contents Contents) (answer string, err error) {
	plain, err := json.Marshal(contents)
	if err != nil {
		return "", err
	}
	sealed, err := hpke.Seal(k.key, hpke.HKDFSHA256(), hpke.AES256GCM(), []byte(purpose), plain)
	if err != nil {
		return "", err
	}
	return answerPrefix + base64.RawURLEncoding.EncodeToString(sealed), nil
}
