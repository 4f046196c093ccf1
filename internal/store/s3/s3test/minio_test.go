package s3test

import (
	"net"
	"strings"
	"testing"
)

func TestAReservedAddressGoesOnlyToWhoeverAsksForIt(t *testing.T) {
	reserved, err := reserveAddress(t)
	if err != nil {
		t.Fatal(err)
	}
	listen := func(address string) string {
		listener, err := net.Listen("tcp", address)
		if err != nil {
			t.Fatal(err)
		}
		defer listener.Close()
		return listener.Addr().String()
	}
	for range 50_000 { // Several times the ports that a system picks from.
		if listen("127.0.0.1:0") == reserved {
			t.Fatalf("the system gave %s away", reserved)
		}
	}
	listen(reserved)
}

func TestAnotherMinIOAtTheAddressIsNotReady(t *testing.T) {
	server := MinIO(t)
	server.SecretKey = "that of a MinIO which lost the port"
	if err := checkReady(t.Context(), server); err == nil || !strings.Contains(err.Error(), "SignatureDoesNotMatch") {
		t.Errorf("got %v", err)
	}
}
