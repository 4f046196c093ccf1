package gittest

import "github.com/refkeeper/refkeeper/internal/git/pktline"

// Command is the body of a request in version 2 of the protocol, with no capabilities.
func Command(name string, arguments ...string) []byte {
	body := append(pktline.AppendLine(nil, "command=", name), pktline.Delimiter...)
	for _, argument := range arguments {
		body = pktline.AppendLine(body, argument)
	}
	return append(body, pktline.Flush...)
}
