package fleet

import (
	"context"
	"fmt"
	"net"
)

const (
	loopback = "127.0.0.1"
	anyPort  = loopback + ":0"
)

// FreeAddress returns a loopback host:port for a child process to listen on.
//
// It leaves the port in TIME_WAIT. For a minute the kernel then gives it to nobody who asks for
// any free port, such as another suite, yet a server that names it may bind it.
func FreeAddress() (string, error) {
	listener, err := net.Listen("tcp", anyPort)
	if err != nil {
		return "", fmt.Errorf("finding a free port: %w", err)
	}
	defer listener.Close()

	address := listener.Addr().String()
	caller, err := net.Dial("tcp", address)
	if err != nil {
		return "", fmt.Errorf("reserving %s: %w", address, err)
	}
	defer caller.Close()
	accepted, err := listener.Accept()
	if err != nil {
		return "", fmt.Errorf("reserving %s: %w", address, err)
	}
	// The side that closes first is the one that enters TIME_WAIT.
	return address, accepted.Close()
}

func dial(ctx context.Context, address string) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return err
	}
	return conn.Close()
}
