// Package sshkey reads the files in which people keep SSH keys. If a file is of the wrong kind, the
// error names that kind. No error quotes the file, which may hold a secret.
package sshkey

import (
	"bytes"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	minRSABits     = 2048
	maxCommentSize = 200
)

var (
	privateKeyPattern = regexp.MustCompile(`BEGIN [A-Z0-9 ]*PRIVATE KEY|PuTTY-User-Key-File`)
	// rfc4716Pattern matches the format in which PuTTY saves a public key.
	rfc4716Pattern = regexp.MustCompile(`(?s)^---- BEGIN SSH2 PUBLIC KEY ----\n(.*?)\n---- END SSH2 PUBLIC KEY ----$`)
)

// ErrPrivate means that a private key was given in place of a public one.
var ErrPrivate = errors.New("this is a private key, which must stay secret: give the public key, whose file ends in .pub")

// Public is a user's public key.
type Public struct {
	// Wire is the key in SSH's wire format.
	Wire    []byte
	Comment string
}

// String is the key as a line of authorized_keys.
func (p Public) String() string {
	var key struct {
		Type string
		Rest []byte `ssh:"rest"`
	}
	_ = ssh.Unmarshal(p.Wire, &key) // It was parsed before.
	return strings.TrimSpace(key.Type + " " + base64.StdEncoding.EncodeToString(p.Wire) + " " + p.Comment)
}

// Fingerprint is what ssh-keygen -l shows.
func (p Public) Fingerprint() string {
	sum := sha256.Sum256(p.Wire)
	return "SHA256:" + base64.RawStdEncoding.EncodeToString(sum[:])
}

// ParsePublic reads a file that holds one public key.
func ParsePublic(file []byte) (Public, error) {
	key, comment, err := parsePublic(trimLines(file))
	if err != nil {
		return Public{}, err
	}
	comment = strings.ToValidUTF8(comment[:min(len(comment), maxCommentSize)], "")
	return Public{key.Marshal(), comment}, checkSupported(key)
}

func parsePublic(text string) (key ssh.PublicKey, comment string, err error) {
	if privateKeyPattern.MatchString(text) {
		return nil, "", ErrPrivate
	}
	if match := rfc4716Pattern.FindStringSubmatch(text); match != nil {
		return parseRFC4716(match[1])
	}
	return parseAuthorizedKey(text)
}

// trimLines returns the lines that are not blank, trimmed.
func trimLines(file []byte) string {
	text, _, _ := transform.String(unicode.BOMOverride(transform.Nop), string(file)) // A file that is not text holds no key.
	var lines []string
	for line := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
		line = strings.TrimSpace(line)
		if line != "" {
			lines = append(lines, line)
		}
	}
	return strings.Join(lines, "\n")
}

var errNoKey = errors.New(`there is no SSH public key in the input: a key is one line that begins like "ssh-ed25519 AAAA"`)

func parseAuthorizedKey(text string) (ssh.PublicKey, string, error) {
	key, comment, options, rest, err := ssh.ParseAuthorizedKey([]byte(text))
	switch {
	case err != nil:
		return nil, "", errNoKey
	case len(options) > 0:
		return nil, "", fmt.Errorf("options or a host name come before %q, and would have no effect here: remove them", key.Type())
	}
	for {
		var other ssh.PublicKey
		other, _, _, rest, _ = ssh.ParseAuthorizedKey(rest)
		if other == nil {
			return key, comment, nil
		}
		if !bytes.Equal(other.Marshal(), key.Marshal()) {
			return nil, "", errors.New("there are several keys in the input: add one at a time")
		}
	}
}

func parseRFC4716(body string) (key ssh.PublicKey, comment string, err error) {
	var encoded strings.Builder
	for line := range strings.SplitSeq(strings.ReplaceAll(body, "\\\n", ""), "\n") {
		tag, value, isHeader := strings.Cut(line, ":")
		switch {
		case !isHeader:
			encoded.WriteString(line)
		case strings.EqualFold(tag, "Comment"):
			comment = strings.Trim(value, ` "`)
		}
	}
	wire, err := base64.StdEncoding.DecodeString(encoded.String())
	if err == nil {
		key, err = ssh.ParsePublicKey(wire)
	}
	if err != nil {
		return nil, "", errNoKey
	}
	return key, comment, nil
}

func checkSupported(key ssh.PublicKey) error {
	const advice = "make another with ssh-keygen -t ed25519"
	if _, isCertificate := key.(*ssh.Certificate); isCertificate {
		return errors.New("this is a certificate: give the plain key, whose file does not end in -cert.pub")
	}
	switch key.Type() {
	case "ssh-dss":
		return errors.New("DSA keys are too weak: " + advice)
	case ssh.KeyAlgoRSA:
		if bits := key.(ssh.CryptoPublicKey).CryptoPublicKey().(*rsa.PublicKey).N.BitLen(); bits < minRSABits {
			return fmt.Errorf("an RSA key of %d bits is too weak: %s", bits, advice)
		}
	}
	return nil
}
