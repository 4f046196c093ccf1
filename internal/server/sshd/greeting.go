package sshd

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"time"

	"golang.org/x/crypto/ssh"
)

const (
	serverVersion = "SSH-2.0-Refkeeper"
	versionLine   = serverVersion + "\r\n"
	// maxFirstPacket is the size of packet that RFC 4253, section 6.1, has every peer accept.
	maxFirstPacket = 35000
	// firstPacketWait bounds the wait for a client that wants to see the server's algorithms first.
	firstPacketWait = 3 * time.Second
)

// greet exchanges version lines, and reads the client's host key algorithms before the
// server names its own. They are nil if the client does not send them unasked.
//
// The library needs the host keys before it reads anything, so it gets a connection on
// which all this has yet to happen.
func greet(socket watchedSocket) (rewound net.Conn, algorithms []string, err error) {
	if _, err := io.WriteString(socket, versionLine); err != nil {
		return nil, nil, err
	}
	var received bytes.Buffer
	hurried := socket
	input := bufio.NewReader(io.TeeReader(&hurried, &received))
	if _, err := input.ReadSlice('\n'); err != nil {
		return nil, nil, err
	}
	hurried.stall = min(socket.stall, firstPacketWait)
	algorithms = readHostKeyAlgorithms(input)
	return &rewoundConn{socket, io.MultiReader(&received, socket), len(versionLine)}, algorithms, nil
}

// readHostKeyAlgorithms reads SSH_MSG_KEXINIT (RFC 4253, sections 6 and 7.1). It returns
// nil for anything else, which is left for the library to judge.
func readHostKeyAlgorithms(input io.Reader) []string {
	var size uint32
	if binary.Read(input, binary.BigEndian, &size) != nil || size == 0 || size > maxFirstPacket {
		return nil
	}
	packet := make([]byte, size)
	if _, err := io.ReadFull(input, packet); err != nil {
		return nil
	}
	var message struct {
		Cookie       [16]byte `sshtype:"20"`
		KeyExchanges []string
		HostKeys     []string
		Rest         []byte `ssh:"rest"`
	}
	if ssh.Unmarshal(packet[1:], &message) != nil { // The first byte is the padding's length.
		return nil
	}
	return message.HostKeys
}

// rewoundConn repeats what was read from a connection, and drops what was written already.
type rewoundConn struct {
	net.Conn
	input   io.Reader
	written int
}

func (c *rewoundConn) Read(p []byte) (int, error) { return c.input.Read(p) }

func (c *rewoundConn) Write(p []byte) (int, error) {
	dropped := min(c.written, len(p))
	c.written -= dropped
	n, err := c.Conn.Write(p[dropped:])
	return dropped + n, err
}
