package stack

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
)

const (
	loopback = "127.0.0.1"
	// The kernel gives the ports above these to outgoing connections, one of
	// which could take a server's port before it starts or while it restarts.
	firstPort, lastPort = 12000, 32767
)

// reservations keeps each socket from the garbage collector, which would close it.
var reservations sync.Map

// FreePort returns a loopback port that is free, and that it has returned to no running process.
func FreePort(ctx context.Context) (port int, err error) {
	for range 1000 {
		port = firstPort + rand.IntN(lastPort-firstPort+1) //nolint:gosec // It only keeps stacks apart.
		// The TCP port is open to anyone until its server starts, and while it
		// restarts. Holding the UDP port of that number keeps other stacks off it.
		var reservation net.PacketConn
		if reservation, err = new(net.ListenConfig).ListenPacket(ctx, "udp", address(port)); err != nil {
			continue
		}
		reservations.Store(port, reservation)
		var l net.Listener
		if l, err = new(net.ListenConfig).Listen(ctx, "tcp", address(port)); err == nil {
			return port, l.Close()
		}
	}
	return 0, fmt.Errorf("cannot find a free port from %d to %d: %w", firstPort, lastPort, err)
}

func address(port int) string { return net.JoinHostPort(loopback, strconv.Itoa(port)) }
