package sshkey

import (
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/crypto/ssh"
)

// Private is a server's key.
type Private struct {
	ssh.Signer
	// PEM is what ParsePrivate reads.
	PEM string
}

// Generate makes an Ed25519 key.
func Generate() (*Private, error) {
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	block, err := ssh.MarshalPrivateKey(key, "")
	if err != nil {
		return nil, err
	}
	return ParsePrivate(pem.EncodeToMemory(block))
}

// ParsePrivate reads a private key that has no passphrase.
func ParsePrivate(file []byte) (*Private, error) {
	text := clean(file) + "\n"
	signer, err := ssh.ParsePrivateKey([]byte(text))
	if err == nil {
		return &Private{signer, text}, checkKind(signer.PublicKey())
	}
	switch _, notPublic := ParsePublic(file); {
	case errors.As(err, new(*ssh.PassphraseMissingError)), strings.Contains(text, "BEGIN ENCRYPTED"):
		return nil, errors.New(`the key is encrypted: take the passphrase off a copy, with ssh-keygen -p -N "" -f COPY`)
	case notPublic == nil, strings.Contains(text, "PUBLIC KEY"):
		return nil, errors.New("this is a public key: give the private one, whose file does not end in .pub")
	}
	return nil, fmt.Errorf("this is no private key in OpenSSH's or PEM format (%w)", err)
}
