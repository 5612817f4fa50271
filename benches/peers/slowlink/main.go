// Slowlink puts a round trip's delay in front of a Kafka broker, and counts round trips. It limits
// neither bandwidth nor, in practice, the bytes in flight.
//
//	slowlink BROKER ROUND_TRIP
//
// It prints its address. Then, for each line on stdin, it prints how many round trips were made one
// after another since the line before, not counting the first TCP and ApiVersions handshakes.
// It ends with stdin.
package main

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

const (
	chunkBytes     = 256 << 10
	chunksInFlight = 1024
	apiVersions    = 18
)

var buffers = sync.Pool{New: func() any { return new([chunkBytes]byte) }}

// A chunk is bytes on their way.
type chunk struct {
	bytes []byte
	due   time.Time
	trip  int64
}

// A counter numbers round trips as a Lamport clock would: a request belongs to the trip after the
// last one from which the client has heard. Requests that do not wait for each other thus count once.
type counter struct {
	sync.Mutex
	heard, handshakes int64
}

type link struct {
	broker string
	oneWay time.Duration
	trips  atomic.Pointer[counter]
}

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: slowlink BROKER ROUND_TRIP")
	}
	roundTrip, err := time.ParseDuration(os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	l := &link{broker: os.Args[1], oneWay: roundTrip / 2}
	l.trips.Store(&counter{})
	go l.accept(listener)

	fmt.Println(listener.Addr())
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		fmt.Println(l.trips.Swap(&counter{}).total())
	}
}

func (l *link) accept(listener net.Listener) {
	for {
		client, err := listener.Accept()
		if err != nil {
			log.Fatal(err)
		}
		go l.serve(client)
	}
}

func (l *link) serve(client net.Conn) {
	defer client.Close()
	trips := l.trips.Load()
	// The kernel has already completed TCP's handshake, which a real link would have delayed.
	opened, openingTrip := time.Now().Add(2*l.oneWay), trips.next(0, true)
	broker, err := net.Dial("tcp", l.broker)
	if err != nil {
		log.Fatal(err)
	}

	var answering atomic.Int64
	requests, replies := make(chan chunk, chunksInFlight), make(chan chunk, chunksInFlight)
	go func() {
		defer close(requests)
		for {
			request, err := readRequest(client)
			if err != nil {
				return
			}
			trip := trips.next(openingTrip, binary.BigEndian.Uint16(request[4:]) == apiVersions)
			requests <- chunk{request, time.Now().Add(max(time.Until(opened), 0) + l.oneWay), trip}
		}
	}()
	go func() {
		defer broker.Close()
		for request := range requests {
			time.Sleep(time.Until(request.due))
			answering.Store(request.trip)
			// After a failed write the reader fails too, and ends the connection.
			_, _ = broker.Write(request.bytes)
		}
	}()
	go func() {
		defer close(replies)
		for {
			buffer := buffers.Get().(*[chunkBytes]byte)
			n, err := broker.Read(buffer[:])
			if err != nil {
				return
			}
			replies <- chunk{buffer[:n], time.Now().Add(l.oneWay), answering.Load()}
		}
	}()
	for reply := range replies {
		time.Sleep(time.Until(reply.due))
		trips.hear(reply.trip)
		_, _ = client.Write(reply.bytes)
		buffers.Put((*[chunkBytes]byte)(reply.bytes[:chunkBytes]))
	}
}

// readRequest returns one request with its length in front.
func readRequest(client io.Reader) ([]byte, error) {
	request := make([]byte, 4)
	if _, err := io.ReadFull(client, request); err != nil {
		return nil, err
	}
	length := binary.BigEndian.Uint32(request)
	if length < 2 || length > 1<<20 {
		return nil, fmt.Errorf("a request of %d bytes", length)
	}
	request = append(request, make([]byte, length)...)
	_, err := io.ReadFull(client, request[4:])
	return request, err
}

// next numbers a trip that starts now, and cannot start before the trip `after` has ended.
func (c *counter) next(after int64, isHandshake bool) int64 {
	c.Lock()
	defer c.Unlock()
	before := max(c.heard, after)
	if !isHandshake && c.handshakes == 0 {
		c.handshakes = before
	}
	return before + 1
}

func (c *counter) hear(trip int64) {
	c.Lock()
	defer c.Unlock()
	c.heard = max(c.heard, trip)
}

func (c *counter) total() int64 {
	c.Lock()
	defer c.Unlock()
	return c.heard - c.handshakes
}
